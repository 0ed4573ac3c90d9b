(ns suite.etcd.watch
  "One client on each node watches a key that the others write. etcd promises that a
  watch gives every write, once and in order, for as long as it lasts.

  A :write completes with its :revision. A :watch completes with the :stream that it
  read, and the [revision value] of the events that came since the one before."
  (:require [clojure.java.io :as io]
            [jepsen.checker :as checker]
            [jepsen.client :as client]
            [jepsen.generator :as gen]
            [suite.etcd.api :as api]
            [suite.failure :as failure])
  (:import (java.io Closeable IOException)
           (java.util ArrayList)
           (java.util.concurrent LinkedBlockingQueue TimeUnit)))

(set! *warn-on-reflection* true)

(def ^:private watched-key :watched)
(def ^:private wait-millis 1000)

(defn- pump!
  "Queues a stream's events, and then ::ended. A reply that is cut short ends it too."
  [in ^LinkedBlockingQueue queue]
  (try (doseq [events (take-while some? (map api/watched (line-seq (io/reader in))))]
         (.addAll queue events))
       (catch IOException _)
       (finally (.add queue ::ended))))

(defn- open-stream [node id]
  (let [in    (failure/without-effect (api/watch! node watched-key))
        queue (LinkedBlockingQueue.)]
    (future (pump! in queue))
    {:id id, :in in, :queue queue}))

(defn- close-stream! [stream]
  (some-> ^Closeable (:in @stream) .close)
  (reset! stream nil))

(defn- take-queued! [^LinkedBlockingQueue queue]
  (when-let [head (.poll queue wait-millis TimeUnit/MILLISECONDS)]
    (doto (ArrayList.) (.add head) (->> (.drainTo queue)))))

(defn- watch!
  "Fails when nothing came, so that a stalled cluster doesn't look as if it worked."
  [stream node op]
  (let [{:keys [id queue]} (or @stream (reset! stream (open-stream node (:index op))))
        [events ended]     (split-with vector? (take-queued! queue))]
    (when (seq ended)
      (close-stream! stream))
    (if (seq events)
      (assoc op :type :ok, :value {:stream id, :events (vec events)})
      (assoc op :type :fail, :error (if (seq ended) :ended :no-events)))))

(defrecord Client [node stream]
  client/Client
  (open! [this _ node] (assoc this :node node, :stream (atom nil)))
  (setup! [_ _])
  (invoke! [_ _ op]
    (failure/recover #(case (:f op)
                        :watch (watch! stream node op)
                        :write (assoc op :type :ok, :revision (api/write! node watched-key (:value op))))
                     #(failure/completion op %)))
  (teardown! [_ _])
  (close! [_ _] (close-stream! stream)))

(defn- sightings
  "Each [revision value] that an op saw, with the :op and, for a watch, its :stream."
  [{:keys [f value revision] :as op}]
  (for [[revision seen] (if (= :write f) [[revision value]] (:events value))]
    {:revision revision, :value seen, :stream (:stream value), :op (select-keys op [:index :time :type :process :f])}))

(defn- steps
  "Each event of a stream but its first, with the revision that came :after."
  [seen]
  (for [[stream events] (group-by :stream seen)
        :when           stream
        [before event]  (partition 2 1 events)]
    (assoc event :after (:revision before))))

(defn- result [anomalies]
  (if (seq anomalies)
    (assoc (apply min-key (comp :time :op) (reverse anomalies)) :valid? false, :count (count anomalies))
    {:valid? true}))

(defn check
  "A result for each promise, with its first anomaly."
  [history]
  (let [seen    (mapcat sightings (filter #(= :ok (:type %)) history))
        values  (into (sorted-map) (map (juxt :revision :value)) (reverse seen))
        steps   (steps seen)
        results {:in-order   (result (filter #(<= (:revision %) (:after %)) steps))
                 :no-gaps    (result (filter #(seq (subseq values > (:after %) < (:revision %))) steps))
                 :same-value (result (remove #(= (:value %) (values (:revision %))) seen))}]
    (assoc results :valid? (every? :valid? (vals results)))))

(defn workload [{:keys [nodes]}]
  {:client    (->Client nil nil)
   :generator (gen/reserve (count nodes) (gen/repeat {:f :watch})
                           (map (fn [n] {:f :write, :value n}) (range)))
   :checker   (reify checker/Checker
                (check [_ _ history _] (check history)))})
