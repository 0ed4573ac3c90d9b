(ns suite.append
  "Elle's list-append workload: transactions that read lists and append to them."
  (:require [jepsen.tests.cycle.append :as append]
            [suite.client :as client]))

(defn- play
  "Runs a transaction on the lists that it found: gives its completed :steps, and its :writes."
  [steps found]
  (reduce (fn [done [f k v :as step]]
            (let [current (get (:writes done) k (get found k))]
              (case f
                :r      (update done :steps conj [f k current])
                :append (-> done
                            (update :steps conj step)
                            (assoc-in [:writes k] (conj (vec current) v))))))
          {:steps [], :writes {}}
          steps))

(defn- apply-op! [connection _test {steps :value :as op}]
  (let [found (client/transact! connection (distinct (map second steps)) #(:writes (play steps %)))]
    (assoc op :type :ok, :value (:steps (play steps found)))))

(defn workload
  "`model` is the consistency that the database promises, by Elle's name for it."
  [connect model]
  (assoc (append/test {:consistency-models [model], :key-count 5, :max-txn-length 4, :max-writes-per-key 32})
         :client (client/client connect apply-op!)))
