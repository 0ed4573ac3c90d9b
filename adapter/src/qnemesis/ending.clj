(ns ^:no-doc qnemesis.ending
  "Heals the faults that the adapter ran, once the test's time for faults is over. Otherwise a
  pause outlasts the time limit, and the test waits for its clients for good.

  The test's own healing goes first. Ours is an op from the test's generator, marked :final-healing?."
  (:require [qnemesis.chooser :as chooser]
            [qnemesis.glossary :as glossary]
            [qnemesis.standing :as standing]
            [qnemesis.strand :as strand]))

(set! *warn-on-reflection* true)

(def own-healing-nanos
  "How long the test's own healing may be held up, by clients that it waits for, before we go ahead of it."
  5000000000)

(def ^:private pending-nanos
  "How long to wait for a generator that is :pending, as a membership nemesis is while it settles."
  10000000000)

(def ^:private retry-nanos 100000000)
(def ^:private search-nanos 1000000000)
(def ^:private lookahead 64)

(def ^:private max-failures
  "How often the healing may get nowhere."
  3)

(defn owed [{:keys [standing glossary]}]
  (standing/owed standing glossary))

(defn unhealed
  "The faults that stand, though the test has an op that heals them."
  [{:keys [glossary] :as chooser}]
  (filter #(seq (glossary/healed-by glossary %)) (owed chooser)))

(defn- helps? [{:keys [standing glossary] :as chooser} {:keys [f value]}]
  (not= standing (standing/healed standing (glossary/learn glossary [f] nil) f (chooser/nodes-in chooser value))))

(defn- remedy
  "An op that heals something, from as far ahead in a strand as it takes. Or :pending, or nil.
  The catalogue comes first, since other healing may need a working cluster."
  [{:keys [strands glossary] :as chooser} world given-up]
  (let [cures   (set (mapcat #(glossary/healed-by glossary %) (owed chooser)))
        useful? #(and (not (given-up (:f %))) (helps? chooser %))
        search  (fn [strand]
                  (let [spent (strand/stopwatch world)]
                    (->> (strand/upcoming strand world)
                         (strand/taking lookahead #(or (useful? (peek %)) (< search-nanos (spent))))
                         (filter useful?)
                         first)))
        source? #(some (set (owed chooser)) (:fs %))]
    (or (some search (sort-by (juxt (complement :fault) #(not-any? cures (:fs %))) strands))
        (when (some #(and (source? %) (= :pending (strand/draw % world))) strands)
          :pending))))

(defn- searching [ending chooser {:keys [now later] :as world}]
  (let [given-up (set (for [[f n] (:failures ending) :when (<= max-failures n)] f))]
    (assoc ending :search (later #(remedy chooser world given-up)), :began now)))

(defn step
  "Returns the ending, which starts as nil, with the :op to run now, or :waiting? for one, or
  :given-up?. The nemesis must be free."
  [{:keys [search began] :as ending} chooser {:keys [now] :as world}]
  (let [ending   (update ending :since #(or % now))
        patient? (< now (+ (:since ending) pending-nanos))]
    (cond (nil? search)            (recur (searching ending chooser world) chooser world)
          (not (realized? search)) (assoc ending :waiting? patient? :given-up? (not patient?))
          (map? @search)           (assoc ending :op (assoc @search :final-healing? true) :waiting? false)
          (and @search patient?)   (cond-> (assoc ending :waiting? true) (<= (+ began retry-nanos) now) (dissoc :search))
          :else                    (assoc ending :waiting? false :given-up? true))))

(defn observe
  "Takes in a nemesis op's completion, with the chooser before and after it. What to run must be found afresh."
  [ending event before after]
  (cond-> (select-keys ending [:failures])
    (and (:final-healing? event) (= (:standing before) (:standing after)))
    (update-in [:failures (:f (:running before))] (fnil inc 0))))
