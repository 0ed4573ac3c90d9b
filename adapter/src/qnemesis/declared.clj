(ns ^:no-doc qnemesis.declared
  "What a test says of its own ops, in the form that qnemesis.naming takes. The
  adapter's options are taken at their word. A :perf is written to shade a plot, so it is checked."
  (:require [qnemesis.naming :as naming]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(defn could-heal?
  "Whether the `meanings` that names alone give leave room for one op to heal another.
  Nothing heals corruption, and an op that has a healing of its own is a fault."
  [meanings fault healing]
  (let [{:keys [role effect healed-by]} (meanings healing)]
    (or (and (naming/either-way? fault) (naming/either-way? healing))
        (not (or (some #{:permanent :idle} [role (:role (meanings fault))]) effect (seq healed-by))))))

(defn- in-order [fs]
  (sort-by (comp wire/edn wire/plain) fs))

(defn- plotted
  "What one entry of a :perf says. It may shade several faults at once, each with its own
  healing, and may list a lasting fault under :fs, as Jepsen does :strobe-clock."
  [{:keys [start stop fs]}]
  (let [starts   (in-order (remove (set stop) start))
        stops    (in-order (remove (set start) stop))
        others   (in-order (remove (set (concat start stop)) fs))
        meanings (naming/classify (concat starts stops others) {})
        named    #(seq (filter (set stops) (:healed-by (meanings %))))
        spare    (seq (remove (set (mapcat named starts)) stops))
        pairs    (for [fault   (concat starts (filter named others))
                       healing (or (named fault) spare stops)
                       :when   (could-heal? meanings fault healing)]
                   {:fault fault, :healing healing})]
    {:pairs pairs, :healing (if (empty? starts) stops (map :healing pairs))}))

(defn pairs
  "The pairs in a map from each fault to its healing, or to a set of ops that each heal it."
  [healing]
  (for [[fault cures] healing, cure (if (set? cures) cures [cures])]
    {:fault fault, :healing cure}))

(defn- from-options [{:keys [healing idle one-shot]}]
  (let [pairs (when (map? healing) (pairs healing))]
    {:idle     (vec idle)
     :one-shot (vec one-shot)
     :pairs    pairs
     :healing  (if (map? healing) (map :healing pairs) healing)}))

(defn declared
  "The :idle, :one-shot and :healing fs, and the :pairs, that the settings and a collection of :perf entries give."
  [settings perf]
  (let [own       (from-options settings)
        not-cures (set (concat (:idle own) (:one-shot own) (map :fault (:pairs own))))
        settled   (into not-cures (:healing own))
        plots     (map plotted (filter map? perf))]
    (-> own
        (update :healing #(vec (in-order (set (concat % (remove not-cures (mapcat :healing plots)))))))
        (update :pairs #(vec (in-order (set (concat % (remove (some-fn (comp settled :fault) (comp not-cures :healing))
                                                              (mapcat :pairs plots))))))))))
