(ns suite.redisraft
  "A Jepsen test for RedisRaft, the module that puts Redis's commands through a Raft log."
  (:require [clojure.java.io :as io]
            [jepsen.checker :as checker]
            [jepsen.tests.cycle.append :as append]
            [suite.core :as core]
            [suite.logs :as logs]
            [suite.membership :as membership]
            [suite.redisraft.client :as client]
            [suite.redisraft.db :as db]
            [suite.redisraft.module :as module]))

(defn- append-workload [options]
  (assoc (append/test {:consistency-models [:strict-serializable]
                       :key-count          5
                       :max-txn-length     (:max-txn-length options)
                       :max-writes-per-key 128})
         :client (client/append (module/inspect (:binary options)))))

(def suite
  {:name      "redisraft"
   :db        db/db
   :daemon    db/files
   :workloads {:append append-workload}
   :faults    {:membership #(membership/package (assoc % :most-out (dec (count (:nodes %)))))}
   :checkers  {:crashes       (checker/log-file-pattern db/crash-pattern db/log-name)
               :keeps-its-log (logs/checker db/forgot-its-log? db/log-name)}
   :agent     {:process        "redis-server"
               :binaries       [db/module-link]
               :crash-patterns {"panic" db/panic-message}}
   :flags     [[nil "--redis-server PATH" "The Redis that loads the module: 7.0 or later."
                :default "/usr/bin/redis-server" :parse-fn #(.getAbsolutePath (io/file %))]
               [nil "--frequent-snapshots" "Take a snapshot whenever the log passes 16 kB, rather than 64 MB or more."]
               [nil "--max-txn-length NUMBER" "The most commands in a transaction. One alone is sent without MULTI."
                :default 4 :parse-fn parse-long :validate [pos-int? "Must be a positive integer."]]]})

(defn -main [& args]
  (core/main suite args))
