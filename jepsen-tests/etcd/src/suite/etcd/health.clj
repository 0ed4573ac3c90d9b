(ns suite.etcd.health
  "Asks for the cluster's alarms, as `etcdctl endpoint health` does. The request changes
  nothing, but unlike a read it goes through the log."
  (:require [jepsen.generator :as gen]
            [suite.etcd.api :as api]
            [suite.etcd.layer :as layer]))

(defn- alarms [_test node]
  (:alarms (api/call! node "maintenance/alarm" {:action "GET"})))

(defn- blind-to-checks
  "Jepsen's generator of independent keys throws on an op that isn't its own."
  [generator]
  (reify gen/Generator
    (op [_ test context]
      (when-let [[op more] (gen/op generator test context)]
        [op (blind-to-checks more)]))
    (update [this test context event]
      (if (= :list-alarms (:f event))
        this
        (blind-to-checks (gen/update generator test context event))))))

(defn checked [workload]
  (-> workload
      (layer/with-read :list-alarms alarms)
      (update :generator #(gen/any (blind-to-checks %) (gen/repeat {:f :list-alarms})))))
