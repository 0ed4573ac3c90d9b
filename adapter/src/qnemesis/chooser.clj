(ns ^:no-doc qnemesis.chooser
  "Turns the server's decisions into nemesis ops, and stands in while the server
  is lost. Each function takes a chooser and a world (see qnemesis.strand), and
  has no effects but the world's.

  Jepsen asks generators for ops that it may never run, so `propose` consumes
  nothing. An op counts as run when it comes back through `observe`."
  (:require [clojure.walk :as walk]
            [qnemesis.glossary :as glossary]
            [qnemesis.renewal :as renewal]
            [qnemesis.shape :as shape]
            [qnemesis.standing :as standing]
            [qnemesis.strand :as strand]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(def ^:private routine-gap-nanos
  "Ops that only look keep the nemesis busy and cut a step short, so they are run no oftener than this."
  5000000000)

(defn node-name [node]
  (if (ident? node) (name node) (str node)))

(defn- catalogue
  "Gives each recognised strand its :fault. The server tells faults apart by :f,
  so a second strand with the same one makes offers instead."
  [strands world]
  (reduce (fn [done strand]
            (let [known (strand/catalogued strand world)]
              (conj done (if (some #(= (:f (:fault known)) (:f (:fault %))) done) strand known))))
          []
          strands))

(defn chooser
  "A chooser for a nemesis generator. `declared` is from qnemesis.declared."
  [generator nodes declared world]
  (let [strands (catalogue (strand/strands generator) world)
        pairs   (map #(zipmap [:fault :healing] %) (keep :pair strands))]
    {:strands      (mapv #(renewal/await-fresh % 0) strands)
     :nodes        (zipmap (map node-name nodes) nodes)
     :glossary     (glossary/glossary (update (into {} declared) :pairs #(concat pairs %)))
     :delay        (reduce max 0 (map (comp shape/longest-delay :gen) strands))
     :standing     {}
     :now          0
     :fallback-ops 0}))

(defn faults
  "The catalogue: the faults whose targets the server may choose."
  [chooser]
  (vec (keep :fault (:strands chooser))))

(defn wrapped
  "The fs that would be in the catalogue, if their ops were known to reach Jepsen's own nemesis unchanged."
  [chooser]
  (keep :wrapped (:strands chooser)))

(defn- offered-f [strand]
  (:f (:op (:offer strand))))

(defn- offers-a? [role {:keys [glossary]} strand]
  (and (:offer strand) (= role (glossary/role glossary (offered-f strand)))))

(defn- routine?
  "Whether a strand's offer only looks, so that we run it ourselves. A replay may ask for it all the same."
  [chooser strand]
  (and (offers-a? :idle chooser strand)
       (not (wire/alike? (:f (:preferred chooser)) (offered-f strand)))))

(defn- on-offer
  "A strand's offer. A spare strand has one only while there is something for it to heal."
  [{:keys [now standing glossary]} strand]
  (when (or (not (:spare? strand))
            (some #(contains? (glossary/healed-by glossary %) (offered-f strand)) (keys standing)))
    (renewal/offer strand now)))

(defn offers
  "The next op of each strand that is not in the catalogue. In one that alternates, the healing says what it :undoes."
  [{:keys [strands glossary] :as chooser}]
  (vec (for [{:keys [pair fault] :as strand} strands
             :let  [{:keys [id op]} (on-offer chooser strand)
                    undoes          (filter #(contains? (glossary/healed-by glossary %) (:f op)) pair)]
             :when (and op (not fault) (not (routine? chooser strand)))]
         (cond-> {:id id, :op op, :heals? (offers-a? :healing chooser strand)}
           (seq undoes) (assoc :undoes (vec undoes))))))

(defn offers-due
  "While some offers are being drawn, the time up to which the server should wait for them."
  [chooser]
  (some->> (seq (keep renewal/awaited-until (:strands chooser))) (apply max)))

(defn done?
  "Whether the test's generator has nothing more to give."
  [chooser]
  (every? (some-fn :done? :spare?) (:strands chooser)))

(defn owes?
  "Whether a fault of ours may stand. Jepsen asks after every client op, so this is worked out beforehand."
  [chooser]
  (:owes? chooser))

(defn- fault-first
  "A cycle may open with its healing, which shows if Jepsen's own nemesis runs it."
  [world [a b :as pair]]
  (if ((:effect world) b a) [b a] pair))

(defn- learn [glossary strands world]
  (glossary/learn glossary
                  (mapcat #(concat (:fs %) (when (:offer %) [(offered-f %)])) strands)
                  (map #(fault-first world %) (keep :pair strands))))

(defn refresh
  "Renews the offers that are due for it. The nemesis must be free."
  [{:keys [strands glossary preferred] :as chooser} world]
  (let [wishes {:preferred preferred, :idle? #(= :idle (glossary/role (glossary/learn glossary [%] nil) %))}
        tended (mapv #(renewal/tend % world wishes) strands)]
    (cond-> (assoc chooser :now (:now world))
      (not-every? true? (map identical? strands tended))
      (assoc :strands tended :glossary (learn glossary tended world)))))

(defn prefer
  "Asks for an op, by its :f and :value, to be among the offers. With nil, any will do."
  [chooser op]
  (let [op (some-> op (select-keys [:f :value]))]
    (if (= op (:preferred chooser))
      chooser
      (-> chooser (assoc :preferred op) (update :strands #(mapv (comp renewal/hurry strand/doubt) %))))))

(defn- find-strand [chooser pred]
  (first (filter #(and (on-offer chooser %) (pred %)) (:strands chooser))))

(defn- proposal [strand extra]
  {:op (merge (:op (:offer strand)) extra), :offer (:id (:offer strand)), :strand strand})

(defn- decided
  "The proposal that carries out a decision, or nil if it isn't legal now."
  [chooser {:keys [op] :as decision}]
  (let [extra  (dissoc op :type :f :value)
        target (walk/postwalk-replace (:nodes chooser) (select-keys op [:value]))]
    (if (contains? decision :offer)
      (some-> (find-strand chooser #(= (:offer decision) (:id (:offer %))))
              (proposal extra))
      (if-let [strand (find-strand chooser #(and (:fault %) (= (:f op) (wire/plain (offered-f %)))))]
        (proposal strand (merge extra target))
        ;; Healing what is already healed is harmless, and tests end by doing it.
        (when (some #(= (:f op) (:f (:undo %))) (faults chooser))
          {:op (merge op target)})))))

(defn- fallback
  "The proposal to run without a server: first healing, then whatever is due."
  [{:keys [strands now] :as chooser}]
  (some-> (or (find-strand chooser #(and (:heal-first? %) (offers-a? :healing chooser %)))
              (->> (remove :spare? strands)
                   (filter #(some-> (renewal/offer % now) :due (<= now)))
                   (sort-by (comp :due :offer))
                   first))
          (proposal {:fallback? true})))

(defn- routine
  "The proposal of an op that only looks: at once if a fault waits behind it, or else at the generator's own pace."
  [{:keys [now] :as chooser}]
  (some-> (find-strand chooser #(and (routine? chooser %)
                                     (or (:in-the-way? (:offer %))
                                         (<= (max (:due (:offer %)) (:routine-at chooser 0)) now))))
          (proposal {:routine? true})))

(defn- note-outage [chooser lost?]
  (if (= lost? (:lost? chooser false))
    chooser
    (assoc chooser
           :lost? lost?
           :strands (mapv #(assoc % :heal-first? (and lost? (offers-a? :healing chooser %))) (:strands chooser)))))

(defn- once-confirmed
  "Holds a proposal back until its strand has been drawn from again, if it needs that."
  [chooser {:keys [strand] :as proposal}]
  (if (or (nil? strand) (renewal/confirmed? strand (:now chooser)))
    (assoc chooser :proposal (dissoc proposal :strand))
    (assoc chooser
           :proposal nil
           :strands (mapv #(cond-> % (identical? strand %) renewal/hurry) (:strands chooser)))))

(defn propose
  "Returns the chooser with the op to run now, if any, under [:proposal :op], and
  the id of a decision that can't be run under :declined. The nemesis must be free."
  [chooser world decision lost?]
  (let [id      (:decision (:op decision))
        open?   (and id (not= id (:ran chooser)))
        chooser (-> chooser (refresh world) (note-outage (boolean lost?)))
        chosen  (cond lost? (fallback chooser)
                      (and open? (not= id (:declined chooser))) (decided chooser decision))]
    (-> chooser
        (assoc :declined (when (and open? (or lost? (not chosen))) id))
        (once-confirmed (or chosen (routine chooser))))))

(defn- invoked
  "Advances the strand that an invocation came from. Healing done by another part
  of the test counts too, or the strand would wait to heal for good. So one :start
  serves both the kills and the power losses."
  [{:keys [proposal] :as chooser} now op]
  (let [ours?   ((some-fn :decision :fallback? :routine?) op)
        source  (first (filter (if ours?
                                 #(and (:offer %) (= (:offer proposal) (:id (:offer %))))
                                 #(and (= (:f op) (offered-f %)) (offers-a? :healing chooser %)))
                               (:strands chooser)))
        ;; A wrapper around the generator may have renamed our op.
        meant   (or (when (or ours? (:final-healing? op)) (:op proposal)) op)
        served? #(or (identical? source %)
                     (and (:fault %) (= (:f meant) (offered-f %) (second (:pair %)))))]
    (cond-> (assoc chooser
                   :proposal nil
                   :owes? (or ours? (:owes? chooser))
                   :running {:f (:f meant), :value (:value meant), :ours? ours?}
                   :glossary (glossary/learn (:glossary chooser) [(:f meant)] nil)
                   :strands (vec (mapcat #(if (served? %)
                                            (strand/advance (-> % (dissoc :heal-first?) (update :gave (fnil conj #{}) (:f meant))) now)
                                            [%])
                                         (:strands chooser))))
      (:decision op)  (assoc :ran (:decision op))
      (:routine? op)  (assoc :routine-at (+ now routine-gap-nanos))
      (:fallback? op) (update :fallback-ops inc))))

(defn nodes-in
  "Which of the test's nodes a value names."
  [chooser value]
  (standing/nodes-in (vals (:nodes chooser)) value))

(defn- completed
  "A fault that failed may have half happened, so it stands. So does one whose healing failed. One that was refused doesn't."
  [{{:keys [f value ours?]} :running, :keys [glossary] :as chooser} event]
  (let [named    (nodes-in chooser value)
        standing (cond-> (:standing chooser)
                   (not (or (:error event) (:exception event)))
                   (standing/healed glossary f named)

                   (and ours? (not (glossary/refusal? glossary (:value event))))
                   (standing/harmed f (or (not-empty named) (nodes-in chooser (:value event)))))]
    (assoc chooser :running nil :standing standing :owes? (boolean (seq (standing/owed standing glossary))))))

(defn observe
  "Takes in a nemesis op from the history. After a completion, fresh offers are on their way."
  [chooser {:keys [now] :as world} event completion?]
  (let [each (fn [chooser f & args] (update chooser :strands (partial mapv #(apply f % args))))]
    (if completion?
      (-> chooser (completed event) (each strand/observe world event) (each renewal/await-fresh now) (refresh world))
      (-> chooser (invoked now event) (each strand/observe world event)))))
