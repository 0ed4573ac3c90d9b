(ns suite.mongodb
  "Jepsen tests for MongoDB, at its strongest settings: majority writes and snapshot transactions."
  (:require [jepsen.checker :as checker]
            [jepsen.tests.cycle.append :as append]
            [suite.core :as core]
            [suite.mongodb.client :as client]
            [suite.mongodb.db :as db]
            [suite.set :as set]))

(defn- append-workload [_options]
  ;; Conflicting transactions abort rather than wait, so with a few hot keys little would commit.
  (assoc (append/test {:consistency-models [:snapshot-isolation]
                       :key-dist           :uniform
                       :key-count          16
                       :max-txn-length     4
                       :max-writes-per-key 64})
         :client client/append))

(def suite
  {:name      "mongodb"
   :db        db/db
   :daemon    db/files
   :workloads {:append append-workload
               :set    (fn [_] (set/workload client/connect))}
   :checkers  {:crashes (checker/compose (into {} (for [log db/log-names]
                                                    [(keyword log) (checker/log-file-pattern db/crash-pattern log)])))}
   :agent     {:process "mongod", :crash-patterns {"fatal" db/crash-pattern}}
   :flags     [[nil "--sharded" "Run two shards, config servers and a router on every node, rather than one replica set."]]
   :variant   #(when (:sharded %) "sharded")})

(defn -main [& args]
  (core/main suite args))
