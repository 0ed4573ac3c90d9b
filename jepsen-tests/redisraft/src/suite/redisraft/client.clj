(ns suite.redisraft.client
  "List appends and reads. A client asks its node for the leader, and stays with that until a command fails."
  (:require [suite.client :as client]
            [suite.failure :as failure]
            [suite.redisraft.api :as api]
            [suite.socket :as socket]))

(defn- connect [module _test node]
  (socket/connect (api/leader-known-to module node) api/port))

(defn- command [[f k v]]
  (case f
    :r      ["LRANGE" k 0 -1]
    :append ["RPUSH" k v]))

(defn- run-commands!
  "Gives a reply for each. A lone read is answered outside the log, so it is worth sending as one."
  [connection commands]
  (if (next commands)
    (do (failure/without-effect
         (doseq [words (cons ["MULTI"] commands)]
           (apply api/call! connection words)))
        (api/call! connection "EXEC"))
    [(apply api/call! connection (first commands))]))

(defn- completed [[f k :as step] reply]
  (if (= :r f) [f k (mapv parse-long reply)] step))

(defn- apply-op! [connection _test {steps :value :as op}]
  (let [send!   #(run-commands! connection (map command steps))
        replies (if (every? (comp #{:r} first) steps) (failure/without-effect (send!)) (send!))]
    (when-not (= (count steps) (count replies))
      (throw (failure/indefinite [:unexpected-reply replies])))
    (assoc op :type :ok, :value (mapv completed steps replies))))

(defn append [module]
  (client/client (partial connect module) apply-op!))
