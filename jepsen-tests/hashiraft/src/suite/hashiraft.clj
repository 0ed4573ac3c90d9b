(ns suite.hashiraft
  "A Jepsen test for hashicorp/raft, through the small store in this suite's folder."
  (:require [jepsen.checker :as checker]
            [jepsen.tests.cycle.append :as append]
            [suite.core :as core]
            [suite.hashiraft.api :as api]
            [suite.hashiraft.client :as client]
            [suite.hashiraft.db :as db]
            [suite.membership :as membership]
            [suite.one-shot :as one-shot]
            [suite.set :as set]))

(defn- append-workload [_options]
  (assoc (append/test {:consistency-models [:strict-serializable], :key-count 5, :max-txn-length 2, :max-writes-per-key 128})
         :client client/append))

(defn- transfer! [test]
  (doto (api/leader (:nodes test)) (api/ask "TRANSFER")))

(def suite
  {:name      "hashiraft"
   :db        db/db
   :daemon    db/files
   :workloads {:append append-workload, :set (fn [_] (set/workload client/connect-to-set))}
   :faults    {:transfer (partial one-shot/package :transfer "#A0D5E9" transfer!), :membership membership/package}
   :checkers  {:crashes (checker/log-file-pattern db/crash-pattern db/log-name)}
   :flags     [[nil "--log-store NAME" "bolt for raft-boltdb, or wal for raft-wal."
                :default "bolt" :validate [#{"bolt" "wal"} "Must be bolt or wal."]]
               [nil "--frequent-snapshots" "Take a snapshot every few seconds, and keep only 20 entries before it."]]})

(defn -main [& args]
  (core/main suite args))
