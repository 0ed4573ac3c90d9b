(ns ^:no-doc qnemesis.ending
  "Heals the faults that the adapter ran, once the test's time for faults is over. Otherwise a
  pause outlasts the time limit, and the test waits for its clients for good.

  The test's own healing goes first. Ours is an op from the test's generator, marked :final-healing?."
  (:require [qnemesis.chooser :as chooser]
            [qnemesis.glossary :as glossary]
            [qnemesis.naming :as naming]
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

(defn- ahead
  "A strand's next ops, up to the first for which `enough?` holds."
  [strand world enough?]
  (let [spent (strand/stopwatch world)]
    (strand/taking lookahead #(or (enough? (peek %)) (< search-nanos (spent))) (strand/upcoming strand world))))

(defn- removed-by [{:keys [standing] :as chooser} strand]
  (set (mapcat standing (filter (every-pred (:gave strand #{}) naming/removes?) (owed chooser)))))

(defn- wipe
  "An op that erases a removed node, if its generator won't bring it back before that."
  [{:keys [glossary] :as chooser} strand world done]
  (let [ops   (ahead strand world (constantly false))
        named #(chooser/nodes-in chooser (:value %))
        stuck (reduce disj (removed-by chooser strand) (mapcat named (filter #(helps? chooser %) ops)))]
    (first (filter #(and (= :permanent (glossary/role (glossary/learn glossary [(:f %)] nil) (:f %)))
                         (seq (named %))
                         (every? stuck (named %))
                         (not (contains? done [(:f %) (:value %)])))
                   ops))))

(defn prepare
  "Finishes the removals that are half done, which no healing can undo, not even the test's own. Returns
  the ending with the :op to run now, or :waiting? for one, or :prepared?. The nemesis must be free."
  [{:keys [wiping wiping-since done] :as ending} chooser {:keys [now later] :as world}]
  (let [strands  (filter #(seq (removed-by chooser %)) (:strands chooser))
        prepared (assoc ending :prepared? true :waiting? false)]
    (cond (:prepared? ending)      ending
          (empty? strands)         prepared
          (nil? wiping)            (recur (assoc ending :wiping (later (fn [] (some #(wipe chooser % world done) strands))) :wiping-since now)
                                          chooser world)
          (not (realized? wiping)) (if (< now (+ wiping-since pending-nanos)) (assoc ending :waiting? true) prepared)
          @wiping                  (assoc ending :op (assoc @wiping :final-healing? true) :waiting? false)
          :else                    prepared)))

(defn- remedy
  "An op that heals something, from as far ahead in a strand as it takes. Or :pending, or nil.
  The catalogue comes first, since other healing may need a working cluster."
  [{:keys [strands glossary] :as chooser} world given-up]
  (let [cures   (set (mapcat #(glossary/healed-by glossary %) (owed chooser)))
        useful? #(and (not (given-up (:f %))) (helps? chooser %))
        search  #(first (filter useful? (ahead % world useful?)))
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
  (cond-> (select-keys ending [:failures :prepared? :done])
    (:final-healing? event)
    (update :done (fnil conj #{}) ((juxt :f :value) (:running before)))

    (and (:final-healing? event) (= (:standing before) (:standing after)))
    (update-in [:failures (:f (:running before))] (fnil inc 0))))
