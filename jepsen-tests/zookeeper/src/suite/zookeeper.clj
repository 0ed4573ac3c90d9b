(ns suite.zookeeper
  "Jepsen tests for ZooKeeper."
  (:require [jepsen.checker :as checker]
            [suite.core :as core]
            [suite.register :as register]
            [suite.set :as set]
            [suite.zookeeper.client :as client]
            [suite.zookeeper.db :as db]))

(defn- quietly
  "The client library logs a stack trace for each failed connection."
  [workload]
  (assoc workload :logging {:overrides {"org.apache.zookeeper" :off}}))

(def suite
  {:name      "zookeeper"
   :db        db/db
   :daemon    db/daemon
   :workloads {:register #(quietly (register/workload % client/register))
               :set      (fn [_] (quietly (set/workload client/connect)))}
   :checkers  {:crashes (checker/log-file-pattern db/crash-pattern db/log-name)}
   :agent     {:process "java", :crash-patterns {"fatal" db/crash-pattern}}
   :flags     [[nil "--frequent-snapshots" "Take a snapshot and begin a new log every 100 to 200 writes, rather than 50,000 to 100,000."]
               [nil "--quorum-reads" "Make a write before each read of a register, rather than a sync."]]})

(defn -main [& args]
  (core/main suite args))
