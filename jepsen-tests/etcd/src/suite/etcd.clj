(ns suite.etcd
  "Jepsen tests for etcd."
  (:require [jepsen.checker :as checker]
            [suite.append :as append]
            [suite.bank :as bank]
            [suite.core :as core]
            [suite.etcd.burst :as burst]
            [suite.etcd.client :as client]
            [suite.etcd.compaction :as compaction]
            [suite.etcd.db :as db]
            [suite.etcd.watch :as watch]
            [suite.membership :as membership]
            [suite.register :as register]
            [suite.set :as set]))

(defn- linearizable-only [workload]
  (fn [options]
    (when (:serializable options)
      (throw (IllegalArgumentException. "--serializable is for the register and append workloads.")))
    (workload options)))

(def suite
  {:name      "etcd"
   :db        db/db
   :daemon    db/etcd
   :workloads {:register #(register/workload % client/register)
               :set      (linearizable-only (fn [_] (set/workload client/connect)))
               :bank     (linearizable-only (fn [_] (bank/workload client/connect)))
               :append   (fn [_] (append/workload client/connect :strict-serializable))
               :watch    (linearizable-only watch/workload)}
   :faults    {:membership membership/package
               :compact    compaction/package
               :burst      burst/package}
   :checkers  {:crashes (checker/log-file-pattern db/crash-pattern db/log-name)}
   :agent     {:process   "etcd"
               :functions ["raft.(*raft).become*" "raft.(*raft).handleSnapshot" "snap.(*Snapshotter).save"
                           "snap.(*Snapshotter).SaveDBFrom" "etcdserver.(*EtcdServer).sendMergedSnap"
                           "etcdserver.(*EtcdServer).applyConfChange" "mvcc.(*watchableStore).Restore"
                           "etcdserver.restartNode"]}
   :flags     [[nil "--serializable" "Let any node answer a read from its own copy, which may be stale."]
               [nil "--frequent-snapshots" "Take a snapshot every 20 entries, rather than every 100,000."]]
   :variant   #(when (:serializable %) "serializable")})

(defn -main [& args]
  (core/main suite args))
