(ns ^:no-doc qnemesis.shape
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

(defn- written-out?
  "To look into a lazy sequence is to draw from it."
  [g]
  (and (sequential? g) (or (counted? g) (instance? clojure.lang.Cycle g))))

(defn idle?
  "Whether this is an op, or a generator of one op, that only sleeps or logs."
  [g]
  (if (= :Synchronize (kind g))
    (recur (:gen g))
    (and (map? g) (contains? #{:sleep :log} (:type g)))))

(defn- one-op?
  "Whether this is a single op, or a generator that stops after one."
  [g]
  (case (kind g)
    :Synchronize (recur (:gen g))
    :Limit       (= 1 (:remaining g))
    (and (map? g) (not (record? g)))))

(defn- renames? [g]
  (and (= :Map (kind g)) (str/starts-with? (origin (:f g)) "jepsen.generator$f_map$")))

(def ^:private closed-kinds
  "These rerun what they wrap, or may hold back an op that the server has chosen."
  #{:Cycle :Repeat :EachThread :EachProcess :CycleTimes :FlipFlop :Filter :Cache})

(defn- map-children
  "Rebuilds g with f applied to each generator directly inside it. Returns
  ::closed if what g will do can't be seen, or can't be changed in one place."
  [f g]
  (cond (or (closed-kinds (kind g)) (renames? g)) ::closed
        (and (record? g) (contains? g :gen)) (update g :gen f)
        (and (record? g) (vector? (:gens g))) (update g :gens #(mapv f %))
        (phases g) (mapv f (phases g))
        :else ::closed))

(defn- threads
  "Whether g confines what it wraps to the :nemesis, or to :clients."
  [g]
  (when (= :OnThreads (kind g))
    (cond (not ((:f g) :nemesis)) :clients
          (not-any? (:f g) (range 64)) :nemesis)))

(defn- confined
  "As `threads`, but looks through wrappers."
  [g]
  (or (threads g) (when (record? g) (recur (:gen g)))))

(defn paths
  "For each generator within g that satisfies pred, as far as they can be seen: that one, and
  then the records around it, from the inside out."
  [pred g]
  (cond (pred g) [[g]]
        (= :clients (threads g)) nil
        (record? g) (map #(conj % g) (mapcat #(paths pred %) (cons (:gen g) (phases (:gens g)))))
        :else (mapcat #(paths pred %) (phases g))))

(defn find-all
  "The generators within g that satisfy pred, as far as they can be seen."
  [pred g]
  (map first (paths pred g)))

(defn rewrites?
  "Whether a wrapper may change the ops that pass through it. Of Jepsen's own, only `map` does."
  [g]
  (and (contains? #{:Map nil} (kind g))
       ;; Elle's workloads ask for this one around the whole test.
       (not= "jepsen.tests.cycle.core.MaxKeyTracker" (class-name g))))

(defn cutoff
  "When the first of these wrappers' time limits ends, or nil if none has begun."
  [wrappers]
  (some->> wrappers (filter #(= :TimeLimit (kind %))) (keep :cutoff) seq (apply min)))

(defn replace-faults
  "Replaces the part of a nemesis's generator that makes faults by (f part). Its
  time limit stays as it is, and so do the sleeps and single ops around that part."
  [f g]
  (let [steps        (phases g)
        open         (remove one-op? steps)
        [waits more] (split-with idle? steps)]
    (cond (contains? #{:TimeLimit :Synchronize :OnThreads} (kind g)) (update g :gen #(replace-faults f %))
          (= 1 (count open)) (mapv #(if (one-op? %) % (replace-faults f %)) steps)
          (and (seq waits) (seq more)) (conj (vec waits) (f (vec more)))
          :else (f g))))

(defn- entered
  "What is known of the place of g's children, given the place of g."
  [place g]
  (let [siblings (when (record? g) (phases (:gens g)))]
    (cond-> place
      (= :nemesis (threads g)) (assoc :nemesis? true)
      (= :TimeLimit (kind g))  (assoc :limited? true)
      (and (not (:nemesis? place)) (next siblings) (not-every? #(= :nemesis (confined %)) siblings))
      (assoc :under-load? true))))

(defn- map-sites
  "Rebuilds a test's generator with (f site part) in place of each part at which
  the search for faults ends, in the order in which they run. A site says whether
  the part is the :nemesis?'s, :limited? in time, and :under-load? from clients.
  Its :role is :clients, :faults, a single :op, or :hidden."
  [f place g]
  (let [visit #(f (assoc place :role %) g)]
    (cond (or (nil? g) (idle? g)) g
          (= :clients (threads g)) (visit :clients)
          (and (:nemesis? place) (:limited? place)) (visit :faults)
          (and (one-op? g) (not= :nemesis (confined g))) (visit :op)
          :else (let [rebuilt (map-children (partial map-sites f (entered place g)) g)]
                  (cond (not= ::closed rebuilt) rebuilt
                        (= :clients (confined g)) (visit :clients)
                        :else (visit :hidden))))))

(defn- sites [generator]
  (let [found (volatile! [])]
    (map-sites (fn [site g] (vswap! found conj (assoc site :gen g)) g) {} generator)
    @found))

(defn- may-be-faults? [{:keys [role nemesis? under-load?]}]
  (case role
    (:faults :hidden) true
    :op               (and nemesis? under-load?)
    :clients          false))

(defn nemesis-next?
  "Whether the nemesis has ops of its own to come in g, before the clients have a phase to
  themselves. Parts that hold a generator for which `spent?` holds don't count."
  [spent? g]
  (->> (sites g)
       (remove #(or (seq (find-all spent? (:gen %))) (and (:under-load? %) (not (:nemesis? %)))))
       first
       :nemesis?
       boolean))

(defn take-over
  "Applies `replace-faults` to each time-limited nemesis generator that runs
  beside the clients. One that has a phase to itself may be the final healing, and
  so may any that follows a hidden part: those are left alone. Returns

    :generator  the new generator
    :replaced   how many there were
    :certain?   whether the faults were found, or there are plainly none"
  [f generator]
  (let [all      (sites generator)
        alone?   (not-any? #(= :clients (:role %)) all)
        main?    #(and (= :faults (:role %)) (or alone? (:under-load? %)))
        ;; A hidden part that runs beside the nemesis is the workload.
        hides?   #(and (= :hidden (:role %)) (or (:nemesis? %) (not (:under-load? %))))
        replaced (if (some hides? (take-while (complement main?) all))
                   0
                   (count (filter main? all)))]
    {:generator (if (zero? replaced)
                  generator
                  (map-sites #(if (main? %1) (replace-faults f %2) %2) {} generator))
     :replaced  replaced
     :certain?  (or (pos? replaced) (not-any? may-be-faults? all))}))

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

(defn longest-delay
  "The longest of the mean staggers, delays and sleeps that can be seen in a generator, in nanoseconds, or 0."
  [g]
  (long (reduce max
                (case (kind g)
                  :Stagger (/ (:dt g) 2)
                  :Delay   (:dt g)
                  (if (and (map? g) (= :sleep (:type g)) (number? (:value g))) (* 1e9 (:value g)) 0))
                (map longest-delay (cond (kind g)         (cons (:gen g) (when (written-out? (:gens g)) (take max-phases (:gens g))))
                                         (written-out? g) (take max-phases g))))))

(defn- endless? [g]
  (or (fn? g) (and (= :Mix (kind g)) (some endless? (:gens g)))))

(defn stranded
  "A generator for each op that a part has written after a function. A function gives ops without
  end, so the healing in (cycle [random-fault healing]) never gets its turn."
  [g]
  (case (kind g)
    (:Stagger :Delay :Cycle) (recur (:gen g))
    :Map                     (map #(assoc g :gen %) (stranded (:gen g)))
    (when (written-out? g)
      (->> (take max-phases g)
           (drop-while (complement endless?))
           (filter #(and (map? %) (not (record? %)) (not (idle? %))))
           distinct
           (map repeat)))))

(def ^:private effects
  {"jepsen.nemesis.combined$db_generators$kill"       :kill
   "jepsen.nemesis.combined$db_generators$pause"      :pause
   "jepsen.nemesis.combined$partition_package$start"  :partition
   "qnemesis.jepsen.power$package$lose"               :kill})

(defn core
  "A part without the delays and renamings around it."
  [g]
  (if (or (contains? #{:Stagger :Delay} (kind g)) (renames? g))
    (recur (:gen g))
    g))

(defn cycles?
  "Whether a part is built to go round the same steps."
  [g]
  (let [g (core g)]
    (or (contains? #{:FlipFlop :Cycle} (kind g)) (instance? clojure.lang.Cycle g))))

(defn effect
  "The :kill, :pause or :partition that a part does, if it is from
  jepsen.nemesis.combined or qnemesis.jepsen.power, and at most renamed. Only these are known to take node
  lists in place of specs, and to be safe to sample before the database exists."
  [g]
  (let [g (core g)]
    (when (= :FlipFlop (kind g))
      (effects (str/replace (origin (first (:gens g))) #"__\d+$" "")))))
