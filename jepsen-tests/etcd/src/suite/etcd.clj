(ns suite.etcd
  "Jepsen tests for etcd."
  (:require [jepsen.checker :as checker]
            [suite.append :as append]
            [suite.bank :as bank]
            [suite.core :as core]
            [suite.etcd.client :as client]
            [suite.etcd.compaction :as compaction]
            [suite.etcd.db :as db]
            [suite.membership :as membership]
            [suite.register :as register]
            [suite.set :as set]))

(defn- linearizable-only [workload]
  (fn [options]
    (when (:serializable options)
      (throw (IllegalArgumentException. "--serializable is for the register and append workloads.")))
    (workload client/connect)))

(def suite
  {:name      "etcd"
   :db        db/db
   :workloads {:register #(register/workload % client/register)
               :set      (linearizable-only set/workload)
               :bank     (linearizable-only bank/workload)
               :append   (fn [_] (append/workload client/connect :strict-serializable))}
   :faults    {:membership membership/package
               :compact    compaction/package}
   :checkers  {:crashes (checker/log-file-pattern db/crash-pattern db/log-name)}
   :agent     {:process   "etcd"
               :functions ["raft.(*raft).become*" "raft.(*raft).handleSnapshot" "snap.(*Snapshotter).save"
                           "etcdserver.restartNode"]}
   :flags     [[nil "--serializable" "Let any node answer a read from its own copy, which may be stale."]
               [nil "--frequent-snapshots" "Take a snapshot every 20 entries, rather than every 100,000."]]
   :variant   #(when (:serializable %) "serializable")})

(defn -main [& args]
  (core/main suite args))
