(ns suite.etcd
  "Jepsen tests for etcd."
  (:require [suite.core :as core]
            [suite.etcd.db :as db]
            [suite.etcd.register :as register]))

(def suite
  {:name      "etcd"
   :db        db/db
   :workloads {:register register/workload}
   :flags     [[nil "--serializable" "Let any node answer a read from its own copy, which may be stale."]]
   :variant   #(when (:serializable %) "serializable")})

(defn -main [& args]
  (core/main suite args))
