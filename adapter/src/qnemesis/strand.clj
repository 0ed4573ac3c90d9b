(ns ^:no-doc qnemesis.strand
  "A strand is one independent part of the test's nemesis generator, with the op
  that it would run next: its offer. Every fault is taken from a strand, so none
  runs that the test's own generator could not have produced.

  A strand's clock runs ahead of the test's by the delays that were skipped, so
  its own pace can be resumed at any moment.

  Generators are run through a `world`, a map of
    :now     the test's time
    :op      (fn [gen time]), as jepsen.generator/op
    :update  (fn [gen time event]), as jepsen.generator/update
    :later   (fn [task]), which starts a task on another thread, as future-call does
    :clock   (fn []), nanoseconds by which to time the draws
    :effect  (fn [fault healing]), as qnemesis.stock/effect, for the test's nemesis

  A draw may talk to the cluster, so only a strand of the catalogue is drawn from outside :later."
  (:require [qnemesis.shape :as shape]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(def ^:private max-idle-ops 100)
(def ^:private catalogue-samples 1000)

(defn strands
  "Splits a generator into strands. A :spare? one has an op that the generator may never reach, and is only for healing."
  [generator]
  (let [parts (shape/split generator)]
    (mapv #(assoc % :skew 0 :since 0 :renew-at 0)
          (concat parts (for [part parts, gen (shape/stranded (:gen part))] {:gen gen, :spare? true})))))

(defn- next-op [{:keys [gen skew since]} {:keys [now] :as world}]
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

(defn draw
  "The strand's next op, past any sleeps: a map of :op, the :gen that follows it, and when it is :due at
  the generator's own pace. Or :pending, or nil at the end, or what the generator threw on asking a cluster that is down."
  [strand world]
  (try (next-op strand world)
       (catch java.io.IOException e e)
       (catch clojure.lang.ExceptionInfo e e)))

(defn upcoming
  "The ops that a strand would give, one after another. Each is drawn only when it is asked for."
  [strand world]
  (lazy-seq
   (let [drawn (draw strand world)]
     (when (map? drawn)
       (cons (:op drawn) (upcoming (assoc strand :gen (:gen drawn)) world))))))

(defn stopwatch
  "Returns a function that says how many nanoseconds have passed since this call."
  [{:keys [clock]}]
  (let [start (clock)]
    #(- (clock) start)))

(defn taking
  "At most n of a lazy sequence of draws, and no more once (enough? taken) holds."
  [n enough? draws]
  (reduce (fn [taken drawn]
            (let [taken (conj taken drawn)]
              (if (or (= n (count taken)) (enough? taken)) (reduced taken) taken)))
          []
          draws))

(defn catalogued
  "Gives the strand a :fault for the server's catalogue, and the :pair of its fs, if both its generator
  and its nemesis are Jepsen's own; or else its :f as :wrapped, if just the generator is. Only
  Jepsen's part is sampled, as the rest may be slow."
  [strand world]
  (let [effect    (shape/effect (:gen strand))
        [op undo] (when effect (upcoming strand world))
        sample    #(:value (:op (draw (update strand :gen shape/core) world)))]
    (if (and effect (= effect ((:effect world) (:f op) (:f undo))))
      (assoc strand
             :pair [(:f op) (:f undo)]
             :fault {:f      (wire/plain (:f op))
                     :effect effect
                     :values (vec (sort-by wire/edn (map wire/plain (set (repeatedly catalogue-samples sample)))))
                     :undo   (wire/plain (select-keys undo [:f :value]))})
      (cond-> strand effect (assoc :wrapped (:f op))))))

(defn advance
  "The strands that are left once this one's offer has been run. There may be
  several, as when an opening op gives way to a `mix`."
  [{:keys [offer pair] :as strand} now]
  (let [parts (:parts offer)
        moved (-> strand
                  (dissoc :offer :job)
                  (assoc :since now :renew-at 0)
                  (update :skew + (max 0 (- (:due offer) now))))]
    (for [part parts]
      (merge (cond-> moved (or (next parts) (and (:in-the-way? offer) (not pair))) (dissoc :pair :fs)) part))))

(defn doubt
  "Says that the strand's offer needs confirming, as will one that is being drawn."
  [strand]
  (cond-> strand
    (:offer strand) (update :offer assoc :stands-until 0 :good-until 0)
    (:job strand)   (assoc-in [:job :overtaken?] true)))

(defn observe
  "Shows a strand a nemesis event."
  [strand world event]
  (cond-> (doubt strand)
    (not (:deaf? strand)) (update :gen (:update world) (+ (:now world) (:skew strand)) event)))
