(ns suite.etcd.delete
  "Registers that are deleted more often than written. A delete is a write of
  suite.register/absent, which is what a read of a missing key gives."
  (:require [jepsen.generator :as gen]
            [jepsen.independent :as independent]
            [jepsen.tests.linearizable-register :refer [r w]]
            [suite.register :as register]))

(defn- delete [_test _context]
  {:f :write, :value register/absent})

(defn- ops-on-a-key [_k]
  (->> (gen/mix [r w delete delete]) (gen/limit 100) (gen/process-limit 20)))

(defn workload [options client]
  (assoc (register/workload options client)
         :generator (independent/concurrent-generator (* 2 (count (:nodes options))) (range) ops-on-a-key)))
