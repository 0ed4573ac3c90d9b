(ns ^:no-doc qnemesis.player
  "Plays a schedule with no server, by making the decisions that a server would.
  Pure, like the chooser that carries them out."
  (:require [qnemesis.chooser :as chooser]
            [qnemesis.wire :as wire]))

(def ^:private patience-nanos
  "How long an op waits for the test's generator to offer it before it is skipped."
  5000000000)

(defn- nanos [seconds] (long (* 1e9 seconds)))

(defn player
  "Takes the ops from qnemesis.schedule/checked-ops, and the schedule's :until."
  [ops until]
  {:ops        (seq ops)
   :until      until
   :decision   1
   ;; How far the ops are put back, after some had to wait for their offers.
   :slip       0
   ;; The offered faults that nothing has healed.
   :owed       0
   :skipped    0
   :departures []})

(defn- depart [player now & text]
  (update player :departures conj (apply str (format "at %.1f s, " (/ now 1e9)) text)))

(defn- advance [player]
  (-> player (update :ops next) (update :decision inc) (dissoc :first-tried :proposed)))

(defn- first-try [{[{:keys [f on]}] :ops :as player} now]
  (cond-> (assoc player :first-tried now)
    on (depart now f " didn't wait for " (:kind on) ", as triggers need the server")))

(defn- played [{:keys [ops proposed first-tried] :as player}]
  (let [{:keys [f value offered? heals?]} (first ops)
        {:keys [time op]} proposed]
    (advance
     (cond-> player
       offered? (-> (update :owed #(if heals? (max 0 (dec %)) (inc %)))
                    (update :slip + (- time first-tried)))
       (and offered? (not (wire/alike? value (:value op))))
       (depart time f " took the value that the test offered, " (wire/edn (wire/plain (:value op))))))))

(defn- skipped [{[op] :ops :as player} now]
  (-> (depart player now (:f op) " " (wire/edn (wire/plain (:value op))) " was skipped, as the test didn't offer it")
      (update :slip + patience-nanos)
      (update :skipped + (if (:heals? op) 0 1))
      advance))

(defn- closest-offer
  "The op itself, or else the only offer with its :f, as a generator draws its own values."
  [{:keys [f value]} offers]
  (let [alike (filter #(wire/alike? f (:f (:op %))) offers)]
    (or (first (filter #(wire/alike? value (:value (:op %))) alike))
        (when-not (next alike) (first alike)))))

(defn- decision [{[op] :ops, id :decision} chooser]
  (if (:offered? op)
    (when-let [offer (closest-offer op (chooser/offers chooser))]
      {:op {:decision id}, :offer (:id offer)})
    {:op {:type :info, :f (:f op), :value (:value op), :decision id}}))

(defn- with-final-healing [{:keys [ops owed until] :as player} chooser now]
  (if-let [{:keys [op]} (when (and (nil? ops) (pos? owed) (<= (nanos until) now))
                          (first (filter :heals? (chooser/offers chooser))))]
    (assoc player :ops [{:at until, :f (wire/plain (:f op)), :value (wire/plain (:value op))
                         :offered? true, :heals? true}])
    player))

(defn- without-needless-healing
  "The recorded run may have needed several tries to heal, or had a fault that this one lacks."
  [{[op] :ops, :keys [owed slip] :as player} chooser now]
  (if (and (:offered? op) (:heals? op) (zero? owed) (<= (+ (nanos (:at op)) slip) now)
           (not (closest-offer op (chooser/offers chooser))))
    (recur (advance player) chooser now)
    player))

(defn- caught-up [player chooser]
  (cond-> player (= (:decision player) (:ran chooser)) played))

(defn propose
  "Returns [player chooser], with the op to run now, if any, as the chooser's proposal."
  [player chooser {:keys [now] :as world}]
  (let [player   (-> player (caught-up chooser) (without-needless-healing chooser now) (with-final-healing chooser now))
        chooser  (-> chooser (chooser/prefer (first (filter :offered? (:ops player)))) (chooser/refresh world))
        due?     (when-let [op (first (:ops player))] (<= (+ (nanos (:at op)) (:slip player)) now))
        player   (cond-> player (and due? (not (:first-tried player))) (first-try now))
        ;; What can't be run now may be legal in a moment.
        chooser  (chooser/propose (dissoc chooser :declined) world (when due? (decision player chooser)) false)
        proposed (:op (:proposal chooser))]
    [(cond proposed (assoc player :proposed {:time now, :op proposed})
           (and due? (<= (+ (:first-tried player) patience-nanos) now)) (skipped player now)
           :else player)
     chooser]))

(defn outcome
  "How many of the schedule's faults were :missed, and :warnings of where the run differed from it."
  [player chooser]
  (let [{:keys [ops skipped departures]} (caught-up player chooser)
        unplayed (count (remove :heals? ops))]
    {:missed   (+ skipped unplayed)
     :warnings (cond-> departures
                 (pos? unplayed) (conj (str "the test ended before the schedule's last " unplayed " faults")))}))
