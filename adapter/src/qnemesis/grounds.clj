(ns ^:no-doc qnemesis.grounds
  "Picks one instance of what a checker found, and the ops of the history that bear on it. The server
  words its explanation from those. `qnemesis analyze` picks the same, and both are tested against grounds_cases.edn."
  (:require [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(def ^:private end-ops "Of the ops on an element, so many are kept at each end." 4)
(def ^:private last-reads "So many of the last reads of a whole collection are kept." 16)

(def ^:private element-sorts [:lost :unexpected :duplicated :duplicates])

(defn part?
  "Whether x is a map in which keywords can be looked up. A map that is sorted by numbers would throw."
  [x]
  (and (map? x) (or (not (sorted? x)) (keyword? (ffirst x)))))

(defn elements
  "A multiset, as the queue checker gives, is no Clojure collection."
  [x]
  (when (and (instance? java.util.Collection x) (not (map? x))) (seq x)))

(defn latest-op-time
  "The time of the last op within an anomaly: the one that completed it."
  [anomaly]
  (let [op? #(and (part? %) (:type %) (nat-int? (:time %)))]
    (some->> (tree-seq #(and (coll? %) (not (op? %))) #(if (map? %) (vals %) %) anomaly)
             (take 100000)
             (filter op?)
             (map :time)
             seq
             (apply max))))

(defn- earliest-anomaly [{:keys [anomalies]}]
  (first (sort-by #(or (latest-op-time (second %)) Long/MAX_VALUE)
                  (for [[anomaly examples] (when (map? anomalies) anomalies)
                        example            (elements examples)
                        :when              (and (keyword? anomaly) (map? example))]
                    [anomaly example]))))

(defn- first-element [listed]
  (cond (string? listed) (some-> (re-find #"^#\{(-?\d{1,18})" listed) second Long/parseLong)
        (map? listed)    (ffirst listed)
        :else            (first (elements listed))))

(defn- example [{:keys [op analyzer configs first-error] :as result}]
  (->> (concat [(earliest-anomaly result)
                [(if (or analyzer configs) :not-linearizable :op) (when (map? op) op)]
                [:first-error (when (map? first-error) first-error)]]
               (for [sort element-sorts] [sort (first-element (get result sort))])
               (for [list [:worst-stale :errors :forks :bad-reads :dirty-reads]] [list (first (elements (get result list)))]))
       (filter (comp some? second))
       first))

(defn- completions
  "The clients' completions, each with the time that it was :invoked. With jepsen.independent, only those on one key."
  [history k]
  (let [on-key? #(and (some? k) (vector? (:value %)) (= 2 (count (:value %))) (= k (first (:value %))))
        keyed?  (some on-key? history)
        invoked (volatile! {})]
    (eduction (filter (comp int? :process))
              (keep (fn [{:keys [type process time value] :as op}]
                      (cond (= :invoke type) (do (vswap! invoked assoc process time) nil)
                            (or (not keyed?) (on-key? op))
                            (-> (into {} (filter (comp some? val)) (select-keys op [:time :process :type :f :node :through]))
                                (assoc :invoked (@invoked process), :value (if keyed? (second value) value))))))
              history)))

(defn- ok? [op] (= :ok (:type op)))

(defn- before-culprit
  "The last change that was acknowledged before an op began, and the op."
  [ops {:keys [time process]}]
  (when-let [culprit (first (filter #(and (= time (:time %)) (= process (:process %))) ops))]
    (let [changes (filter #(and (ok? %) (not= :read (:f %)) (< (:time %) (or (:invoked culprit) 0))) ops)]
      (concat (take-last 1 changes) [culprit]))))

(defn- readers [ops {k :key, lists :values}]
  (sort-by :time (keep (fn [list] (first (filter #(and (ok? %) (some #{[:r k list]} (elements (:value %)))) ops))) lists)))

(defn- on-element [ops element]
  (let [own (filter #(= element (:value %)) ops)]
    (concat (take end-ops own) (take-last end-ops (drop end-ops own)))))

(defn- reads-of-all [ops element]
  (for [{:keys [value] :as op} (take-last last-reads (filter #(and (ok? %) (instance? java.util.Collection (:value %)) (not= element (:value %))) ops))]
    (assoc (dissoc op :value) :size (count value), :holds (count (filter #(= element %) value)))))

(defn- witnesses [anomaly example ops]
  (cond (= :not-linearizable anomaly)                   (before-culprit ops example)
        (= :incompatible-order anomaly)                 (readers ops example)
        (some #{anomaly} element-sorts)                 (concat (on-element ops example) (reads-of-all ops example))
        (and (= :errors anomaly) (sequential? example)) (on-element ops (second example))))

(defn of
  "The grounds of the part of a checker's results that is at a path, or nil."
  [path result history]
  (when-let [[anomaly example] (example result)]
    (let [k   (last (for [[parent k] (partition 2 1 path) :when (= :results parent)] k))
          ops (witnesses anomaly example (completions history k))]
      (cond-> {:anomaly (name anomaly), :example (wire/plain example)}
        (some? k) (assoc :key (wire/plain k))
        (seq ops) (assoc :ops (mapv wire/plain ops))))))

(defn moments
  "The times that the server may give a finding with these grounds."
  [{:keys [example ops]}]
  (keep :time (cons (when (part? example) (:last-absent example)) ops)))
