(ns suite.etcd.watch
  "One client on each node watches a key that the others write. etcd promises that a watch
  gives every write from its start revision on, once and in order, for as long as it lasts.

  Each of those clients has one watch that lasts as long as it can, and a few recent ones that
  start at a past or a future revision. A :write completes with its :revision. A :watch
  completes with what each :stream has given since: its :events, each a [revision value]."
  (:require [clojure.java.io :as io]
            [jepsen.checker :as checker]
            [jepsen.client :as client]
            [jepsen.generator :as gen]
            [jepsen.random :as rand]
            [jepsen.util :as util]
            [suite.etcd.api :as api]
            [suite.failure :as failure])
  (:import (java.io Closeable IOException)
           (java.util ArrayList)
           (java.util.concurrent LinkedBlockingQueue TimeUnit)))

(set! *warn-on-reflection* true)

(def ^:private watched-key :watched)
(def ^:private wait-millis 1000)

(def ^:private recent
  "How many recent watches a client has, how often it replaces the oldest, and how far from the latest write they start."
  {:count 4, :seconds 2, :behind 100, :ahead 400})

(defn- pump!
  "Queues a stream's events until it ends, or a reply is cut short."
  [^Closeable in label ^LinkedBlockingQueue queue]
  (try (with-open [in in]
         (doseq [events (take-while some? (map api/watched (line-seq (io/reader in))))
                 event  events]
           (.add queue [label event])))
       (catch IOException _)))

(defn- open-stream [{:keys [node queue ids]} start]
  (let [in    (failure/without-effect (api/watch! node watched-key start))
        label {:stream (swap! ids inc), :start start}]
    {:in in, :opened (util/linear-time-nanos), :pump (future (pump! in label queue))}))

(defn- close-stream! [stream]
  (some-> ^Closeable (:in stream) .close))

(defn- open-due-streams! [{:keys [streams latest] :as watcher}]
  (let [{:keys [lasting others]} @streams]
    (when (or (nil? lasting) (future-done? (:pump lasting)))
      (swap! streams assoc :lasting (open-stream watcher nil)))
    (when (or (empty? others)
              (< (util/secs->nanos (:seconds recent)) (- (util/linear-time-nanos) (:opened (first others)))))
      (let [start      (max 1 (+ @latest (- (:behind recent)) (rand/long (+ (:behind recent) (:ahead recent)))))
            [kept old] (split-at (:count recent) (cons (open-stream watcher start) others))]
        (swap! streams assoc :others (vec kept))
        (run! close-stream! old)))))

(defn- take-queued! [^LinkedBlockingQueue queue]
  (when-let [head (.poll queue wait-millis TimeUnit/MILLISECONDS)]
    (doto (ArrayList.) (.add head) (->> (.drainTo queue)))))

(defn- watch!
  "Fails when nothing came, so that a stalled cluster doesn't look as if it worked."
  [watcher op]
  (open-due-streams! watcher)
  (if-let [queued (take-queued! (:queue watcher))]
    (assoc op :type :ok, :value (vec (for [[label items] (group-by first queued)]
                                       (assoc label :events (mapv second items)))))
    (assoc op :type :fail, :error :no-events)))

(defn- write! [{:keys [node latest]} op]
  (let [revision (api/write! node watched-key (:value op))]
    (swap! latest max revision)
    (assoc op :type :ok, :revision revision)))

;; All clients share latest, the highest revision written, and ids, which numbers the streams.
(defrecord Client [latest ids node streams queue]
  client/Client
  (open! [this _ node] (assoc this :node node, :streams (atom {}), :queue (LinkedBlockingQueue.)))
  (setup! [_ _])
  (invoke! [this _ op]
    (failure/recover #(case (:f op)
                        :watch (watch! this op)
                        :write (write! this op))
                     #(failure/completion op %)))
  (teardown! [_ _])
  (close! [_ _] (run! close-stream! (cons (:lasting @streams) (:others @streams)))))

(defn- sightings
  "Each revision and value that an op saw, with the :op and, for a watch, its :stream and :start."
  [{:keys [f value revision] :as op}]
  (for [given           (if (= :write f) [{:events [[revision value]]}] value)
        [revision seen] (:events given)]
    (assoc (dissoc given :events) :revision revision, :value seen, :op (select-keys op [:index :time :type :process :f]))))

(defn- steps
  "Each event of a stream, with the revision of any that it came :after."
  [seen]
  (for [[stream events] (group-by :stream seen)
        :when           stream
        [before event]  (partition 2 1 (cons nil events))]
    (assoc event :after (:revision before))))

(defn- skips? [values {:keys [after start revision]}]
  (when-let [from (if after (inc after) start)]
    (seq (subseq values >= from < revision))))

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
        results {:in-order   (result (filter #(<= (:revision %) (or (:after %) 0)) steps))
                 :from-start (result (filter #(< (:revision %) (or (:start %) 0)) steps))
                 :no-gaps    (result (filter #(skips? values %) steps))
                 :same-value (result (remove #(= (:value %) (values (:revision %))) seen))}]
    (assoc results :valid? (every? :valid? (vals results)))))

(defn workload [{:keys [nodes]}]
  {:client    (->Client (atom 1) (atom 0) nil nil nil)
   :generator (gen/reserve (count nodes) (gen/repeat {:f :watch})
                           (map (fn [n] {:f :write, :value n}) (range)))
   :checker   (reify checker/Checker
                (check [_ _ history _] (check history)))})
