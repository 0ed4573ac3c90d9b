(ns suite.etcd
  "Jepsen tests for etcd."
  (:require [jepsen.checker :as checker]
            [jepsen.nemesis.combined :as combined]
            [suite.append :as append]
            [suite.bank :as bank]
            [suite.core :as core]
            [suite.etcd.burst :as burst]
            [suite.etcd.client :as client]
            [suite.etcd.compaction :as compaction]
            [suite.etcd.db :as db]
            [suite.etcd.defrag :as defrag]
            [suite.etcd.delete :as delete]
            [suite.etcd.health :as health]
            [suite.etcd.lease :as lease]
            [suite.etcd.members :as members]
            [suite.etcd.ready :as ready]
            [suite.etcd.revisions :as revisions]
            [suite.etcd.watch :as watch]
            [suite.logs :as logs]
            [suite.membership :as membership]
            [suite.register :as register]
            [suite.set :as set]))

(defn- linearizable-only [workload]
  (fn [options]
    (when (:serializable options)
      (throw (IllegalArgumentException. "--serializable is for the register, delete and append workloads.")))
    (workload options)))

(defn- with-common-checks [workload]
  (fn [options]
    (cond-> (workload options)
      (not (:serializable options)) revisions/recorded
      (:health-checks options)      health/checked
      :always                       members/compared)))

(def ^:private workloads
  {:register #(register/workload % client/register)
   :delete   #(delete/workload % client/register)
   :set      (linearizable-only (fn [_] (set/workload client/connect)))
   :bank     (linearizable-only (fn [_] (bank/workload client/connect)))
   :append   (fn [_] (append/workload client/connect :strict-serializable))
   :watch    (linearizable-only watch/workload)
   :lease    (linearizable-only lease/workload)})

(defn- membership-package
  "`--faults all` means all that the cluster is large enough for."
  [{:keys [nodes faults] :as options}]
  (if (and (< (count nodes) 3) (every? faults [:partition :kill :pause :compact :defrag :burst]))
    combined/noop
    (membership/package options)))

(def suite
  {:name      "etcd"
   :db        db/db
   :daemon    db/etcd
   :workloads (update-vals workloads with-common-checks)
   :faults    {:membership membership-package
               :compact    compaction/package
               :defrag     defrag/package
               :burst      burst/package}
   :checkers  {:crashes       (checker/log-file-pattern db/crash-pattern db/log-name)
               :becomes-ready (logs/checker ready/stuck? db/log-name)
               :members       members/checker
               :revisions     revisions/checker}
   :agent     {:process   "etcd"
               :functions ["raft.(*raft).become*" "raft.(*raft).handleSnapshot" "snap.(*Snapshotter).save"
                           "snap.(*Snapshotter).SaveDBFrom" "etcdserver.(*EtcdServer).sendMergedSnap"
                           "etcdserver.(*EtcdServer).applyConfChange" "mvcc.(*watchableStore).Restore"
                           "etcdserver.restartNode"]}
   :flags     [[nil "--serializable" "Let any node answer a read from its own copy, which may be stale."]
               [nil "--frequent-snapshots" "Take a snapshot every 20 entries, rather than every 10,000 or more."]
               [nil "--slow-compaction" "Compact one revision at a time, rather than 1,000."]
               [nil "--health-checks" "Make about half of the ops a monitor's request for the cluster's alarms."]]
   :variant   #(when (:serializable %) "serializable")})

(defn -main [& args]
  (core/main suite args))
