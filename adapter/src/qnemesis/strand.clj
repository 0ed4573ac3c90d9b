(ns ^:no-doc qnemesis.strand
  "A strand is one independent part of the test's nemesis generator, with the op
  that it would run next: its offer. Every fault is taken from a strand, so none
  runs that the test's own generator could not have produced.

  A strand's clock runs ahead of the test's by the delays that were skipped, so
  its own pace can be resumed at any moment.

  Generators are run through a `world`, a map of
    :now     the test's time
    :op      (fn [gen time]), as jepsen.generator/op
    :update  (fn [gen time event]), as jepsen.generator/update"
  (:require [qnemesis.shape :as shape]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(def ^:private max-idle-ops 100)
(def ^:private redraws 32)
(def ^:private catalogue-samples 1000)
(def ^:private pair-lookahead 16)

(def ^:private unconfirmed-nanos
  "How long an offer with an open-ended value stands, as no redraw can confirm it."
  1000000000)

(defn strands
  "Splits a generator into strands."
  [generator]
  (mapv #(assoc % :skew 0 :since 0 :effect (shape/effect (:gen %)))
        (shape/split generator)))

(defn- draw
  "The strand's next op, past any sleeps: a map of :op, the :gen that follows it,
  and when it is :due at the generator's own pace. Or :pending, or nil at the end."
  [{:keys [gen skew since]} {:keys [now] :as world}]
  (loop [gen gen, slept 0, tries max-idle-ops]
    (let [[op gen'] ((:op world) gen (+ skew (max now (+ since slept))))]
      (cond (nil? op) nil
            (or (= :pending op) (zero? tries)) :pending
            (shape/idle? op) (recur gen'
                                    (+ slept (if (= :sleep (:type op)) (long (* 1e9 (:value op))) 0))
                                    (dec tries))
            :else {:op  (dissoc (into {} op) :index :time :process)
                   :gen gen'
                   :due (- (:time op) skew)}))))

(defn- upcoming
  "The ops that a strand would give, one after another."
  [strand world]
  (lazy-seq
   (let [drawn (draw strand world)]
     (when (map? drawn)
       (cons (:op drawn) (upcoming (assoc strand :gen (:gen drawn)) world))))))

(defn fault
  "Describes a strand that has an :effect, for the server's catalogue."
  [strand world]
  (let [[op undo] (upcoming strand world)
        values    (repeatedly catalogue-samples #(:value (:op (draw strand world))))]
    {:f      (wire/plain (:f op))
     :effect (:effect strand)
     :values (vec (sort-by wire/edn (map wire/plain (set values))))
     :undo   (wire/plain (select-keys undo [:f :value]))}))

(defn- pair
  "The [fault healing] fs of a strand that only alternates between two."
  [strand world]
  (let [fs (map :f (take pair-lookahead (upcoming strand world)))]
    (when (and (= pair-lookahead (count fs))
               (not= (first fs) (second fs))
               (apply = (partition 2 fs)))
      (vec (take 2 fs)))))

(defn- named? [pattern f]
  (let [word (if (sequential? f) (last f) f)]
    (and (keyword? word) (some? (re-matches pattern (name word))))))

(defn- named-as-healing? [f previous]
  (or (named? #"stop|stop-partition|stop-packet|reset-clock|grow|add-node|(heal|resume|join|rejoin)(-.*)?" f)
      (and (named? #"(start|restart)(-.*)?" f)
           (named? #"(kill|crash)(-.*)?|stop-node" previous)
           (not (named? #"start-(partition|packet).*" f)))))

(defn heals?
  "Whether a strand's offer heals. What the test declares counts first, then the
  order of a pair, and only then the name: :stop may stop a fault, or a node."
  [{:keys [offer pair previous]} declared]
  (let [f (:f (:op offer))]
    (cond (nil? offer) false
          (contains? declared f) true
          pair (and (= f (second pair)) (not (contains? declared (first pair))))
          :else (named-as-healing? f previous))))

(defn- successor
  "The offer to hold, given fresh draws: the same op if it is still legal, or
  else one of the same kind."
  [held draws now]
  (let [alike (filter #(= (:f (:op held)) (:f (:op %))) draws)
        same  (first (filter #(= (:op held) (:op %)) alike))]
    (cond same (assoc same :id (:id held))
          (and (< now (:stands-until held 0))
               (next alike)
               (apply distinct? (map :op alike))) held
          :else (assoc (first (concat alike draws)) :id (gensym "offer")))))

(defn- narrowed
  "The draws that are the preferred op, or else have its :f, or else all."
  [draws preferred]
  (let [matching (fn [ks]
                   (seq (filter (fn [{:keys [op]}] (every? #(= (% preferred) (wire/plain (% op))) ks)) draws)))]
    (or (when preferred (or (matching [:f :value]) (matching [:f])))
        draws)))

(defn renew
  "Brings a strand's offer up to date. A generator may read mutable state, as a
  membership nemesis does, so an op is known to be legal only if it is drawn again.
  `preferred` is the :f and :value to offer if the generator gives them, or nil."
  [{:keys [offer] :as strand} {:keys [now] :as world} preferred]
  (let [drawn (draw strand world)]
    (if-not (map? drawn)
      (assoc strand :offer nil :done? (nil? drawn))
      (let [draws (cons drawn (when (or offer preferred) (filter map? (repeatedly redraws #(draw strand world)))))]
        (cond-> (assoc strand
                       :done? false
                       :offer (merge {:stands-until (+ now unconfirmed-nanos)}
                                     (successor offer (narrowed draws preferred) now)))
          (not (contains? strand :pair)) (assoc :pair (pair strand world)))))))

(defn advance
  "The strands that are left once this one's offer has been run. There may be
  several, as when an opening op gives way to a `mix`."
  [{:keys [offer] :as strand} now]
  (let [parts (shape/split (:gen offer))
        moved (-> strand
                  (dissoc :offer)
                  (assoc :since now :previous (:f (:op offer)))
                  (update :skew + (max 0 (- (:due offer) now))))]
    (for [part parts]
      (merge (cond-> moved (next parts) (dissoc :pair)) part))))

(defn observe
  "Shows a strand a nemesis event, after which its offer needs confirming."
  [strand world event]
  (cond-> strand
    (not (:deaf? strand)) (update :gen (:update world) (+ (:now world) (:skew strand)) event)
    (:offer strand)       (assoc-in [:offer :stands-until] 0)))
