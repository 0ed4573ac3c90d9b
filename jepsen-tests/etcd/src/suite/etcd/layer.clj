(ns suite.etcd.layer
  "Adds to any workload, without its client or its checker knowing."
  (:require [jepsen.checker :as checker]
            [jepsen.client :as client]
            [jepsen.history :as history]
            [suite.failure :as failure]))

(defrecord Client [inner around node]
  client/Client
  (open! [this test node] (assoc this :inner (client/open! inner test node), :node node))
  (setup! [_ test] (client/setup! inner test))
  (invoke! [_ test op] (around test node op #(client/invoke! inner test op)))
  (teardown! [_ test] (client/teardown! inner test))
  (close! [_ test] (client/close! inner test)))

(defn around-ops
  "Runs each op as (around test node op proceed), where (proceed) gives the workload's own completion."
  [workload around]
  (update workload :client ->Client around nil))

(defn with-read
  "Has the clients complete each op named `f` with the value (read! test node), which must change nothing."
  [workload f read!]
  (-> workload
      (around-ops (fn [test node op proceed]
                    (if (= f (:f op))
                      (failure/recover #(assoc op :type :ok, :value (failure/without-effect (read! test node)))
                                       #(failure/completion op %))
                      (proceed))))
      (assoc :checker (reify checker/Checker
                        (check [_ test history options]
                          (checker/check (:checker workload) test (history/remove #(= f (:f %)) history) options))))))
