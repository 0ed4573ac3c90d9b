(ns suite.nats
  "Jepsen tests for NATS JetStream."
  (:require [jepsen.checker :as checker]
            [suite.core :as core]
            [suite.membership :as membership]
            [suite.nats.db :as db]
            [suite.nats.queue :as queue]
            [suite.nats.set :as set]))

(def suite
  {:name      "nats"
   :db        db/db
   :daemon    db/daemon
   :workloads {:set set/workload, :queue queue/workload}
   :faults    {:membership membership/package}
   :by-name   #{:membership}
   :checkers  {:crashes (checker/log-file-pattern db/crash-pattern db/log-name)}
   :agent     {:process "nats-server"}
   :flags     [[nil "--sync-always" "Sync every write before acknowledging it, rather than every two minutes."]
               [nil "--debug-log" "Have the servers log each step of Raft."]]
   :variant   #(when (:sync-always %) "sync-always")})

(defn -main [& args]
  (core/main suite args))
