(ns ^:no-doc qnemesis.standing
  "The faults that the adapter ran and nothing has healed: a map from each :f to the nodes that it
  hit, which is empty if it named none."
  (:require [clojure.set :as set]
            [qnemesis.glossary :as glossary]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(defn nodes-in
  "Which of the test's nodes a value names, at any depth. One that only carries the op out doesn't count."
  [nodes value]
  (let [parts #(seq (cond-> % (map? %) (dissoc :via :through :using :coordinator)))]
    (set (filter (set nodes) (tree-seq coll? parts (wire/plain value))))))

(defn harmed [standing f hit]
  (update standing f set/union hit))

(defn healed
  "What stands after an op that named the nodes `reached`, or none. A :reset-clock of n1 leaves n2's clock wrong."
  [standing glossary f reached]
  (into {}
        (for [[fault hit] standing
              :let  [heals? (contains? (glossary/healed-by glossary fault) f)
                     left   (if heals? (set/difference hit reached) hit)]
              :when (or (not heals?) (and (seq reached) (seq left)))]
          [fault left])))

(defn owed
  "The fs that stand, and that something might heal."
  [standing glossary]
  (filter #(contains? #{:lasting :unknown} (glossary/role glossary %)) (keys standing)))
