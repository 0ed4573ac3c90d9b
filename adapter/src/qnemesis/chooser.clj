(ns ^:no-doc qnemesis.chooser
  "Turns the server's decisions into nemesis ops, and stands in while the server
  is lost. Pure: each function takes a chooser and a world (see qnemesis.strand).

  Jepsen asks generators for ops that it may never run, so `propose` consumes
  nothing. An op counts as run when it comes back through `observe`."
  (:require [clojure.walk :as walk]
            [qnemesis.strand :as strand]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(def ^:private renewal-nanos 100000000)

(defn node-name [node]
  (if (ident? node) (name node) (str node)))

(defn- catalogue
  "Gives each recognised strand its :fault. The server tells faults apart by :f,
  so a second strand with the same one makes offers instead."
  [strands world]
  (reduce (fn [done strand]
            (let [fault (when (:effect strand) (strand/fault strand world))]
              (conj done (cond-> strand
                           (and fault (not-any? #(= (:f fault) (:f (:fault %))) done))
                           (assoc :fault fault)))))
          []
          strands))

(defn chooser
  "A chooser for a nemesis generator. `healing` lists fs that are known to heal."
  [generator nodes healing world]
  {:strands      (catalogue (strand/strands generator) world)
   :nodes        (zipmap (map node-name nodes) nodes)
   :healing      (set healing)
   :fallback-ops 0})

(defn faults
  "The catalogue: the faults whose targets the server may choose."
  [chooser]
  (vec (keep :fault (:strands chooser))))

(defn offers
  "The next op of each strand that is not in the catalogue."
  [{:keys [strands healing]}]
  (vec (for [{:keys [offer fault] :as strand} strands
             :when (and offer (not fault))]
         {:id (:id offer), :op (:op offer), :heals? (strand/heals? strand healing)})))

(defn done?
  "Whether the test's generator has nothing more to give."
  [chooser]
  (every? :done? (:strands chooser)))

(defn- renew [chooser world]
  (assoc chooser
         :strands (mapv #(strand/renew % world (when-not (:fault %) (:preferred chooser))) (:strands chooser))
         :renew-at (+ (:now world) renewal-nanos)))

(defn refresh
  "Renews the offers if they are due for it. The nemesis must be free."
  [chooser world]
  (cond-> chooser (<= (:renew-at chooser 0) (:now world)) (renew world)))

(defn prefer
  "Asks for an op, by its :f and :value, to be among the offers. With nil, any will do."
  [chooser op]
  (let [op (some-> op (select-keys [:f :value]))]
    (if (= op (:preferred chooser))
      chooser
      (-> chooser (assoc :preferred op) (dissoc :renew-at)))))

(defn- find-strand [chooser pred]
  (first (filter #(and (:offer %) (pred %)) (:strands chooser))))

(defn- proposal [strand extra]
  {:op (merge (:op (:offer strand)) extra), :offer (:id (:offer strand))})

(defn- decided
  "The proposal that carries out a decision, or nil if it isn't legal now."
  [chooser {:keys [op] :as decision}]
  (let [extra  (dissoc op :type :f :value)
        target (walk/postwalk-replace (:nodes chooser) (select-keys op [:value]))]
    (if (contains? decision :offer)
      (some-> (find-strand chooser #(= (:offer decision) (:id (:offer %))))
              (proposal extra))
      (if-let [strand (find-strand chooser #(and (:fault %)
                                                 (= (:f op) (wire/plain (:f (:op (:offer %)))))))]
        (proposal strand (merge extra target))
        ;; Healing what is already healed is harmless, and tests end by doing it.
        (when (some #(= (:f op) (:f (:undo %))) (faults chooser))
          {:op (merge op target)})))))

(defn- fallback
  "The proposal to run without a server: first healing, then whatever is due."
  [{:keys [strands healing]} now]
  (some-> (or (first (filter #(and (:heal-first? %) (strand/heals? % healing)) strands))
              (->> strands
                   (filter #(some-> % :offer :due (<= now)))
                   (sort-by (comp :due :offer))
                   first))
          (proposal {:fallback? true})))

(defn- note-outage [chooser lost?]
  (if (= lost? (:lost? chooser false))
    chooser
    (assoc chooser
           :lost? lost?
           :strands (mapv #(assoc % :heal-first? (and lost? (strand/heals? % (:healing chooser))))
                          (:strands chooser)))))

(defn propose
  "Returns the chooser with the op to run now, if any, under [:proposal :op], and
  the id of a decision that can't be run under :declined. The nemesis must be free."
  [chooser world decision lost?]
  (let [id       (:decision (:op decision))
        open?    (and id (not= id (:ran chooser)))
        chooser  (-> chooser (refresh world) (note-outage (boolean lost?)))
        proposal (cond lost? (fallback chooser (:now world))
                       (and open? (not= id (:declined chooser))) (decided chooser decision))]
    (assoc chooser
           :proposal proposal
           :declined (when (and open? (or lost? (not proposal))) id))))

(defn- invoked
  "Advances the strand that an invocation came from. Healing done by another part
  of the test counts too, or the strand would wait to heal for good."
  [{:keys [proposal healing] :as chooser} now op]
  (let [ours?  (or (:decision op) (:fallback? op))
        source (find-strand chooser (if ours?
                                      #(= (:offer proposal) (:id (:offer %)))
                                      #(and (= (:f op) (:f (:op (:offer %))))
                                            (strand/heals? % healing))))]
    (cond-> (assoc chooser
                   :proposal nil
                   :strands (vec (mapcat #(if (identical? source %)
                                            (strand/advance (dissoc % :heal-first?) now)
                                            [%])
                                         (:strands chooser))))
      (:decision op)  (assoc :ran (:decision op))
      (:fallback? op) (update :fallback-ops inc))))

(defn observe
  "Takes in a nemesis op from the history. After a completion, the offers are fresh."
  [chooser world event completion?]
  (let [show (fn [chooser]
               (update chooser :strands (partial mapv #(strand/observe % world event))))]
    (if completion?
      (-> chooser show (renew world))
      (-> chooser (invoked (:now world) event) show))))
