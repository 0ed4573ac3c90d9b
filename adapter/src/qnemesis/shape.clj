(ns qnemesis.shape
  "Reads and rebuilds Jepsen's generators as data, without running them. Their
  records are known by name, so this loads without Jepsen and suits any version."
  (:require [clojure.string :as str]))

(set! *warn-on-reflection* true)

(defn- class-name ^String [x]
  (if (nil? x) "" (.getName (class x))))

(defn kind
  "Which of Jepsen's own generator records this is, such as :Stagger, or nil."
  [g]
  (some-> (re-matches #"jepsen\.generator\.(\w+)" (class-name g)) second keyword))

(defn origin
  "The name of the class of a function, which says where it was written."
  [f]
  (class-name (if (= :Fn (kind f)) (:f f) f)))

(def ^:private max-phases
  "A longer sequence may be endless, and is left alone."
  64)

(defn- phases
  "The parts of a short sequence of generators, or nil for anything else."
  [g]
  (when (and (sequential? g) (= (count (take max-phases g)) (count (take (inc max-phases) g))))
    (filterv some? g)))

(defn idle?
  "Whether this is an op, or a generator of one op, that only sleeps or logs."
  [g]
  (if (= :Synchronize (kind g))
    (recur (:gen g))
    (and (map? g) (contains? #{:sleep :log} (:type g)))))

(defn- map-children
  "Rebuilds g with f applied to each generator directly inside it. Returns
  ::closed if what g will do can't be seen, or can't be changed in one place."
  [f g]
  (cond (contains? #{:Cycle :Repeat :EachThread :EachProcess} (kind g)) ::closed
        (and (record? g) (contains? g :gen)) (update g :gen f)
        (and (record? g) (vector? (:gens g))) (update g :gens #(mapv f %))
        (phases g) (mapv f (phases g))
        (or (nil? g) (and (map? g) (not (record? g)))) g
        :else ::closed))

(defn- threads
  "Whether g confines what it wraps to the :nemesis, or to :clients."
  [g]
  (when (= :OnThreads (kind g))
    (cond (not ((:f g) :nemesis)) :clients
          (not-any? (:f g) (range 64)) :nemesis)))

(defn find-all
  "The generators within g that satisfy pred, as far as they can be seen."
  [pred g]
  (cond (pred g) [g]
        (= :clients (threads g)) nil
        (record? g) (mapcat #(find-all pred %) (cons (:gen g) (phases (:gens g))))
        :else (mapcat #(find-all pred %) (phases g))))

(defn replace-faults
  "Replaces the part of a nemesis's generator that makes faults by (f part). Its
  time limit, and the sleeps that it begins with, stay as they are."
  [f g]
  (let [[waits more] (split-with idle? (phases g))]
    (cond (contains? #{:TimeLimit :Synchronize} (kind g)) (update g :gen #(replace-faults f %))
          (= 1 (count more)) (conj (vec waits) (replace-faults f (first more)))
          :else (f g))))

(defn take-over
  "Applies `replace-faults` to each time-limited nemesis generator within a whole
  test's generator. Healing comes after the limit, and so is left alone. Returns

    :generator  the new generator
    :replaced   how many there were
    :certain?   whether there is a time limit, and no faults could be hidden"
  [f generator]
  (let [seen (volatile! [])
        note #(vswap! seen conj %)
        walk (fn walk [nemesis? limited? g]
               (cond (or (nil? g) (= :clients (threads g))) g
                     (and nemesis? limited?) (do (note :replaced) (replace-faults f g))
                     :else
                     (let [limit?  (= :TimeLimit (kind g))
                           rebuilt (map-children (partial walk
                                                          (or nemesis? (= :nemesis (threads g)))
                                                          (or limited? limit?))
                                                 g)]
                       (when limit? (note :limit))
                       (when (and (= ::closed rebuilt) (or limited? nemesis?))
                         (note :hidden))
                       (if (= ::closed rebuilt) g rebuilt))))
        generator (walk false false generator)
        counts    (frequencies @seen)]
    {:generator generator
     :replaced  (:replaced counts 0)
     :certain?  (and (contains? counts :limit) (not (contains? counts :hidden)))}))

(defn split
  "Splits a nemesis's generator into parts that don't depend on each other. Each
  is a map of :gen and :deaf?, which says that a `mix` kept updates from it.
  Delays are shared out, so the parts together keep the pace of the whole. A
  `filter` stays whole: on a part that it always rejects, it would never return."
  [g]
  (let [inside (fn [rewrap]
                 (let [parts (split (:gen g))]
                   (map #(assoc % :gen (rewrap (assoc g :gen (:gen %)) (count parts))) parts)))
        steps  (when (sequential? g) (take 2 (drop-while nil? (take max-phases g))))]
    (case (kind g)
      :Any              (mapcat split (:gens g))
      :Mix              (map #(assoc % :deaf? true) (mapcat split (:gens g)))
      :Synchronize      (split (:gen g))
      :Map              (inside (fn [wrapped _] wrapped))
      (:Stagger :Delay) (inside (fn [wrapped n] (update wrapped :dt * n)))
      (cond (nil? g) nil
            (and (= 1 (count steps)) (phases g)) (split (first steps))
            :else [{:gen g}]))))

(def ^:private effects
  {"jepsen.nemesis.combined$db_generators$kill"       :kill
   "jepsen.nemesis.combined$db_generators$pause"      :pause
   "jepsen.nemesis.combined$partition_package$start"  :partition})

(defn effect
  "The :kill, :pause or :partition that a part does, if it is from
  jepsen.nemesis.combined and at most renamed. Only these are known to take node
  lists in place of specs, and to be safe to sample before the database exists."
  [g]
  (case (kind g)
    (:Stagger :Delay) (recur (:gen g))
    :Map      (when (str/starts-with? (origin (:f g)) "jepsen.generator$f_map$")
                (recur (:gen g)))
    :FlipFlop (effects (str/replace (origin (first (:gens g))) #"__\d+$" ""))
    nil))
