(ns ^:no-doc qnemesis.redraw
  "Works out a strand's offer. A generator may read mutable state, as a membership nemesis
  does, so an op is known to be legal only if it is drawn again. Each draw may be a request
  to the cluster, so the optional ones stop when their time is up."
  (:require [qnemesis.shape :as shape]
            [qnemesis.strand :as strand]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(def ^:private max-draws 33)
(def ^:private lookahead 16)

(def ^:private survey-nanos
  "The time in which to learn a strand's fs, once it is plain that it doesn't alternate."
  100000000)

(def ^:private long-wait-nanos
  "The time for draws that a replay needs, or that are made only once."
  1000000000)

(def ^:private unconfirmed-nanos
  "How long an offer with an open-ended value stands, as no redraw can confirm it."
  1000000000)

(def ^:private turn-nanos
  "How long an offer that isn't taken may hide the other kinds of op that its strand could give."
  2000000000)

(defn- alternating? [fs]
  (and (not= (first fs) (second fs))
       (every? true? (map = fs (drop 2 fs)))))

(defn- survey
  "The :fs of a strand's next ops, and their :pair if it only alternates between two. Chance
  can make a few ops alternate, so a slow strand is let off the rest only if it is a cycle."
  [{:keys [gen] :as strand} world drawn spent]
  (let [settled? #(and (<= 4 (count %)) (shape/cycles? gen) (< long-wait-nanos (spent)))
        enough?  #(if (alternating? %) (settled? %) (<= survey-nanos (spent)))
        fs       (->> (cons (:op drawn) (strand/upcoming (assoc strand :gen (:gen drawn)) world))
                      (map :f)
                      (strand/taking lookahead enough?))]
    {:fs   (distinct fs)
     :pair (when (and (alternating? fs) (or (= lookahead (count fs)) (settled? fs)))
             (subvec fs 0 2))}))

(defn- matches? [preferred ks {:keys [op]}]
  (and preferred (every? #(wire/alike? (% preferred) (% op)) ks)))

(defn- narrowed
  "The draws that are the preferred op, or else have its :f, or else do more than look, or else all."
  [draws {:keys [preferred idle?]}]
  (some #(seq (filter % draws))
        [#(matches? preferred [:f :value] %) #(matches? preferred [:f] %) #(not (idle? (:f (:op %)))) any?]))

(defn- successor
  "The offer to hold, given fresh draws: the same op if it is still legal, or else one of the
  same kind. After draws that were `cut-short?`, that stands in for the op that was offered."
  [held draws cut-short? now]
  (let [alike (filter #(= (:f (:op held)) (:f (:op %))) draws)
        same  (or (first (filter #(= (:op held) (:op %)) alike))
                  (when cut-short? (first alike)))]
    (cond (and held same) (assoc same :id (:id held))
          (and (< now (:stands-until held 0))
               (next alike)
               (apply distinct? (map :op alike))) held
          :else (assoc (first (concat alike draws)) :id (gensym "offer")))))

(defn- in-the-way?
  "Whether an op that only looks comes before one that does more."
  [strand world offer idle?]
  (let [acts? (comp not idle? :f)]
    (and (not (acts? (:op offer)))
         (boolean (some acts? (take lookahead (strand/upcoming (assoc strand :gen (:gen offer)) world)))))))

(defn- gives-way? [held {{:keys [f]} :op} now {:keys [preferred idle?]}]
  (and held (nil? preferred) (<= (+ (:offered-at held) turn-nanos) now) (not= f (:f (:op held))) (not (idle? f))))

(defn- fresh-offer [{held :offer :as strand} world drawn spent {:keys [preferred idle? budget] :as wishes}]
  (let [held     (when-not (gives-way? held drawn (:now world) wishes) held)
        wanted?  #(cond preferred           (matches? preferred [:f :value] %)
                        (idle? (:f (:op %))) false
                        :else                (or (nil? held) (= (:op held) (:op %))))
        time-up? #(<= (if preferred long-wait-nanos budget) (spent))
        draws    (->> (cons drawn (filter map? (repeatedly (dec max-draws) #(strand/draw strand world))))
                      (strand/taking max-draws #(or (wanted? (peek %)) (time-up?))))
        offer    (successor held (narrowed draws wishes) (time-up?) (:now world))]
    (merge {:stands-until (+ (:now world) unconfirmed-nanos)}
           offer
           ;; Splitting may realise a lazy sequence of ops, which is a draw too.
           {:parts       (vec (shape/split (:gen offer)))
            :offered-at  (if (= (:id held) (:id offer)) (:offered-at held) (:now world))
            :in-the-way? (if (= (:id held) (:id offer)) (:in-the-way? held) (in-the-way? strand world offer idle?))})))

(defn redraw
  "Returns the strand's keys that change, and the nanoseconds :spent. `wishes` has the :preferred :f and
  :value, if any, a function that says which fs are :idle?, and the :budget for optional draws."
  [strand world wishes]
  (let [spent (strand/stopwatch world)
        drawn (strand/draw strand world)
        found (if (map? drawn)
                (merge {:done? false, :offer (fresh-offer strand world drawn spent wishes)}
                       (when-not (contains? strand :pair)
                         (survey strand world drawn spent)))
                (cond-> {:done? (nil? drawn), :offer nil}
                  (instance? Exception drawn) (assoc :threw drawn)))]
    (assoc found :spent (spent))))
