(ns qnemesis.toy
  "Small stand-ins for Jepsen's generators, with the same record and field names,
  so that the adapter's logic is tested where Jepsen isn't installed.
  qnemesis.discovery-test checks the same ground against the real ones."
  (:require [qnemesis.shape :as shape]))

(defrecord Any [gens])
(defrecord Mix [gens])
(defrecord FlipFlop [gens i])
(defrecord Stagger [dt next-time gen])
(defrecord Map [f gen])
(defrecord TimeLimit [gen])
(defrecord OnThreads [f gen])
(defrecord Synchronize [gen])

(defn kind [g]
  (when (record? g) (keyword (.getSimpleName (class g)))))

(defn op
  "As jepsen.generator/op, for what can be left once a generator is split."
  [g now]
  (case (kind g)
    :FlipFlop (let [[o] (op (nth (:gens g) (:i g)) now)]
                [o (update g :i #(- 1 %))])
    :Map      (when-let [[o g'] (op (:gen g) now)]
                [((:f g) o) (assoc g :gen g')])
    :Stagger  (when-let [[o g'] (op (:gen g) now)]
                (let [time (max now (:next-time g))]
                  [(assoc o :time time) (assoc g :gen g' :next-time (+ time (:dt g)))]))
    (cond (map? g) [(merge {:type :info, :value nil} g {:time now}) nil]
          (fn? g)  (when-let [o (g)] [(if (= :pending o) o (first (op o now))) g])
          (seq g)  (if-let [[o g'] (op (first g) now)]
                     [o (cons g' (rest g))]
                     (recur (rest g) now)))))

(defn at-once
  "For a world's :later, where a test has no use for another thread."
  [task]
  (doto (delay (task)) deref))

(defn world [seconds]
  {:now (long (* 1e9 seconds)), :op op, :update (fn [g _ _] g), :later at-once, :clock (constantly 0)
   :effect (fn [fault healing] (when (= [:kill :start] [fault healing]) :kill))})

(defn stagger [seconds g] (->Stagger (long (* 1e9 seconds)) 0 g))
(defn nemesis [g] (->OnThreads #{:nemesis} g))
(defn clients [g] (->OnThreads integer? g))
(defn phases [& gs] (map ->Synchronize gs))
(defn sleep [seconds] {:type :sleep, :value seconds})

(defn kills
  "Passes for the kill generator of jepsen.nemesis.combined."
  [targets]
  (->FlipFlop [(with-meta (fn [] {:f :kill, :value (rand-nth targets)})
                 {:origin "jepsen.nemesis.combined$db_generators$kill__123"})
               {:f :start, :value :all}]
              0))

(defn fixture [run]
  (with-redefs [shape/kind kind
                shape/origin #(:origin (meta %) "")]
    (run)))
