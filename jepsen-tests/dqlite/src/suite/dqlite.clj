(ns suite.dqlite
  "Jepsen tests for dqlite."
  (:require [jepsen.checker :as checker]
            [suite.append :as append]
            [suite.bank :as bank]
            [suite.core :as core]
            [suite.dqlite.client :as client]
            [suite.dqlite.db :as db]
            [suite.membership :as membership]
            [suite.set :as set]))

(def suite
  {:name      "dqlite"
   :db        db/db
   ;; Not strict: a deposed leader answers reads until it notices.
   :workloads {:append (fn [_] (append/workload client/connect :serializable))
               :bank   (fn [_] (bank/workload client/connect))
               :set    (fn [_] (set/workload client/connect))}
   :faults    {:membership membership/package}
   :checkers  {:crashes (checker/log-file-pattern db/crash-pattern db/log-name)}
   :agent     {:process   "dqlite-node"
               :binaries  ["libraft" "libdqlite"]
               :functions ["raft_start" "raft_apply" "raft_barrier" "raft_add" "raft_assign" "raft_remove"]}
   :flags     [[nil "--frequent-snapshots" "Take a snapshot every 20 entries and keep 20, rather than 1,024 and 8,192."]]})

(defn -main [& args]
  (core/main suite args))
