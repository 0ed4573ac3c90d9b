(ns suite.etcd.burst
  "A fault that is a burst of requests. etcd keeps 5,000 log entries for a node that
  lags, so at a test's usual rate no member ever has to catch up from a snapshot."
  (:require [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [jepsen.util :as util]
            [suite.etcd.api :as api]
            [suite.failure :as failure]))

(def ^:private senders 60)
(def ^:private requests-each 100)

(defn- send-share!
  "Deleting a key that doesn't exist adds a log entry, and changes no data. Returns the error, if any."
  [node]
  (failure/recover #(dotimes [_ requests-each] (api/delete! node :burst)) :error))

(defn- burst! [test op]
  (let [node  (api/current-node (:nodes test))
        error (some identity (util/real-pmap send-share! (repeat senders node)))]
    (cond-> op error (assoc :error error))))

(defrecord Nemesis []
  nemesis/Reflection
  (fs [_] #{:burst})

  nemesis/Nemesis
  (setup! [this _] this)
  (invoke! [_ test op]
    (failure/recover #(burst! test op) #(assoc op :error (:error %))))
  (teardown! [_ _]))

(defn package [options]
  {:nemesis   (->Nemesis)
   :generator (gen/stagger (:interval options) (gen/repeat {:type :info, :f :burst}))
   :perf      #{{:name "burst", :fs #{:burst}, :color "#E9C6A0"}}})
