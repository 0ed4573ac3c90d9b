(ns suite.etcd.burst
  "A fault that is a burst of requests. etcd keeps 5,000 log entries for a node that
  lags, so at a test's usual rate no member ever has to catch up from a snapshot."
  (:require [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [suite.etcd.api :as api]
            [suite.etcd.grpc :as grpc]
            [suite.failure :as failure]))

(def ^:private delete-b
  "A request to delete the key \"b\". No workload has it, so this adds a log entry and changes no data."
  [0x0a 1 (int \b)])

(defn- burst! [test]
  (grpc/repeat-call! (api/current-node (:nodes test)) api/port "/etcdserverpb.KV/DeleteRange" delete-b
                     {:waves 20, :size 300}))

(defrecord Nemesis []
  nemesis/Reflection
  (fs [_] #{:burst})

  nemesis/Nemesis
  (setup! [this _] this)
  (invoke! [_ test op]
    (failure/recover #(do (burst! test) op) #(assoc op :error (:error %))))
  (teardown! [_ _]))

(defn package [options]
  {:nemesis   (->Nemesis)
   :generator (gen/stagger (:interval options) (gen/repeat {:type :info, :f :burst}))
   :perf      #{{:name "burst", :fs #{:burst}, :color "#E9C6A0"}}})
