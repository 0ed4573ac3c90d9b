(ns suite.etcd.health
  "Asks for the cluster's alarms, as `etcdctl endpoint health` does. The request changes
  nothing, but unlike a read it goes through the log."
  (:require [jepsen.generator :as gen]
            [suite.etcd.api :as api]
            [suite.etcd.layer :as layer]))

(defn- alarms [_test node]
  (:alarms (api/call! node "maintenance/alarm" {:action "GET"})))

(defn checked [workload]
  (-> workload
      (layer/with-read :list-alarms alarms)
      (update :generator gen/any (gen/repeat {:f :list-alarms}))))
