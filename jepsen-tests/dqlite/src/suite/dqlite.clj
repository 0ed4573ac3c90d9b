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
   :daemon    db/dqlite
   ;; Not strict: a deposed leader answers reads until it notices.
   :workloads {:append (fn [_] (append/workload client/connect :serializable))
               :bank   (fn [_] (bank/workload client/connect))
               :set    (fn [_] (set/workload client/connect))}
   :faults    {:membership membership/package}
   :checkers  {:crashes (checker/log-file-pattern db/crash-pattern db/log-name)}
   ;; libraft is stripped, so its work on disk shows only as its calls to liblz4 and libuv:
   ;; writing a snapshot, loading one, and closing or cutting a segment of the log.
   :agent     {:process        "dqlite-node"
               :binaries       ["libraft" "liblz4" "libuv"]
               :functions      ["raft_start" "raft_apply" "raft_barrier" "raft_add" "raft_assign" "raft_remove"
                                "LZ4F_compressBegin" "LZ4F_getFrameInfo" "uv_fs_rename" "uv_fs_ftruncate" "uv_fs_unlink"]
               :crash-patterns {"dqlite-node" db/own-report}}
   :flags     [[nil "--frequent-snapshots" "Take a snapshot every 20 entries and keep 20, rather than 1,024 and 8,192."]]})

(defn -main [& args]
  (core/main suite args))
