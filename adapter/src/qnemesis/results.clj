(ns ^:no-doc qnemesis.results
  "Reads a checker's results for the server, and adds ours to them."
  (:require [clojure.string :as str]
            [qnemesis.logged :as logged]
            [qnemesis.wire :as wire]))

(def ^:private max-depth 8)

(def ^:private min-success-share
  "A run says little when fewer than one client op in this many succeeds. The server has the same rule."
  20)

(defn- failures
  "The innermost parts of a checker's results that are not valid, as [path part]."
  [path results]
  (when (map? results)
    (or (seq (mapcat (fn [[k part]] (failures (conj path k) part))
                     (when (< (count path) max-depth) results)))
        (when (contains? #{false :unknown} (:valid? results))
          [[path results]]))))

(defn- latest-op-time
  "The time of the last op within an anomaly: the one that completed it."
  [anomaly]
  (let [op? #(and (map? %) (:type %) (nat-int? (:time %)))]
    (some->> (tree-seq #(and (coll? %) (not (op? %))) #(if (map? %) (vals %) %) anomaly)
             (take 100000)
             (filter op?)
             (map :time)
             seq
             (apply max))))

(defn- failure-time
  "When a checker's first anomaly happened. Knossos names the :op that it can't
  explain, the bank checker its :first-error, and Elle its :anomalies."
  [{:keys [op first-error anomalies]}]
  (some->> (concat [op first-error] (when (map? anomalies) (mapcat #(when (coll? %) %) (vals anomalies))))
           (keep latest-op-time)
           seq
           (apply min)))

(defn- summary
  "Names the checker that failed, but not its key: jepsen.independent lists those under :results."
  [path]
  (let [names (for [[parent k] (map vector (cons nil path) path)
                    :when (and (keyword? k) (not= :results k) (not= :results parent))]
                (name k))]
    (when (seq names)
      (str "the " (str/join "/" names) " checker rejected the history"))))

(defn- accounts
  "What there is to say of one failure, or of each crash that it lists."
  [logs [path part]]
  ;; Knossos's search paths are long, and say little without its picture.
  (let [details  (not-empty (dissoc part :valid? :configs :final-paths))
        evidence (when (or (seq path) details) (wire/excerpt (remove empty? [path details])))]
    (for [account (or (seq (logged/crashes logs part)) [{:summary (summary path), :time (failure-time part)}])]
      (assoc account :evidence evidence, :certain? (false? (:valid? part))))))

(defn verdict
  "What the server is told of a checker's results. Of several failures, it takes the
  earliest, and a crash last, as an agent reports those too. `logs` is as for qnemesis.logged/crashes."
  ([results] (verdict results nil))
  ([{:keys [valid?] :as results} logs]
   (let [account (->> (when-not (true? valid?) (failures [] results))
                      (mapcat #(accounts logs %))
                      (sort-by (fn [{:keys [certain? crashed time]}]
                                 [(not certain?) (some? crashed) (or time Long/MAX_VALUE)]))
                      first)]
     (into {:valid? (if (boolean? valid?) valid? :unknown)}
           (filter val)
           (select-keys account (if (false? valid?) [:evidence :summary :time :crashed] [:evidence]))))))

(defn thin-history
  "A warning if almost no client op succeeded, for a run that no server watched."
  [history]
  (let [{:keys [invoke ok] :or {invoke 0, ok 0}}
        (frequencies (eduction (filter (comp int? :process)) (map :type) history))]
    (when (< (* ok min-success-share) (max invoke 1))
      (str "only " ok " of " invoke " client ops succeeded, so the checker had little to judge"))))

(defn with-entry
  "Adds our entry to a checker's results. Its :verdict is :pass only if the checker
  agrees and the entry said so. :valid? changes only when `strict?`, and never for the better."
  [results entry strict?]
  (let [verdict (cond (or (false? (:valid? results)) (seq (:findings entry)))   :fail
                      (and (true? (:valid? results)) (= :pass (:verdict entry))) :pass
                      :else                                                      :inconclusive)]
    (cond-> (assoc results :qnemesis (assoc entry :verdict verdict))
      strict? (assoc :valid? ({:pass true, :fail false, :inconclusive :unknown} verdict)))))
