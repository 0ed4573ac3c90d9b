(ns suite.etcd.compaction
  "A fault that discards every revision but the latest."
  (:require [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [suite.etcd.api :as api]
            [suite.failure :as failure]))

(defn- compact! [node]
  (let [revision (api/await-current! node)]
    (api/call! node "kv/compaction" {:revision revision, :physical true})
    (parse-long revision)))

(defrecord Nemesis []
  nemesis/Reflection
  (fs [_] #{:compact})

  nemesis/Nemesis
  (setup! [this _] this)
  (invoke! [_ test op]
    (failure/recover #(assoc op :value (failure/on-any (:nodes test) compact!))
                     #(assoc op :error (:error %))))
  (teardown! [_ _]))

(defn package [options]
  {:nemesis   (->Nemesis)
   :generator (gen/stagger (:interval options) (gen/repeat {:type :info, :f :compact}))
   :perf      #{{:name "compact", :fs #{:compact}, :color "#ACA0E9"}}})
