(ns suite.braft.client
  "The register workload's ops. A client asks its node for the leader, and stays with that until a call fails."
  (:require [jepsen.independent :as independent]
            [suite.braft.rpc :as rpc]
            [suite.client :as client]
            [suite.failure :as failure]
            [suite.register :as register]
            [suite.socket :as socket]))

(defn- connect [_test node]
  (socket/connect (rpc/leader-known-to node) rpc/port))

(defn- applied!
  "The reply to an op that the state machine ran. A leader that steps down
  gives the same reply as a follower, though the op may yet commit."
  [connection method request]
  (let [reply (rpc/call! connection (str "example.AtomicService/" method) request)]
    (if (:old_value reply) reply (throw (failure/indefinite :not-leader)))))

;; A register that was never written holds 0, so each value is stored as one more.
(defn- stored [value] (inc value))
(defn- value-of [number] (if (zero? number) register/absent (dec number)))

(defn- apply-op! [connection _test {[k v] :value :as op}]
  (case (:f op)
    :read  (let [reply (failure/without-effect (applied! connection "get" {:id k}))]
             (assoc op :type :ok, :value (independent/tuple k (value-of (:old_value reply)))))
    :write (do (applied! connection "exchange" {:id k, :value (stored v)})
               (assoc op :type :ok))
    :cas   (let [[from to] (map stored v)
                 reply     (applied! connection "compare_exchange" {:id k, :expected_value from, :new_value to})]
             (assoc op :type (if (:success reply) :ok :fail)))))

(def register (client/client connect apply-op!))
