(ns ^:no-doc qnemesis.results
  "Reads a checker's results for the server, and adds ours to them. `qnemesis analyze` reads
  them in the same way, and both are tested against results_cases.edn."
  (:require [clojure.string :as str]
            [qnemesis.grounds :as grounds :refer [elements latest-op-time part?]]
            [qnemesis.logged :as logged]
            [qnemesis.wire :as wire]))

(def ^:private max-depth 8)

(def ^:private max-others "The server reads no more." 16)
(def ^:private max-repeats 8)

(def ^:private min-success-share
  "A run says little when fewer than one client op in this many succeeds. The server has the same rule."
  20)

(def ^:private gave-up
  "What Elle lists among its anomalies when it couldn't look."
  #{:empty-transaction-graph :cycle-search-timeout})

(defn- reported
  "Reads the checkers of sets, queues and ids, which count or list each sort of bad element."
  [result & sorts]
  (for [sort  sorts
        :let  [listed (get result (keyword sort))]
        :when (or (pos-int? (get result (keyword (str sort "-count"))))
                  (and (coll? listed) (seq listed))
                  (and (string? listed) (str/starts-with? listed "#{") (not= "#{}" listed)))]
    sort))

(defn- own-type
  "The keyword by which a checker names its one anomaly, or a name for the queue checker's message."
  [{:keys [anomaly type error]}]
  (or (first (filter #(and (keyword? %) (not (#{:invoke :ok :fail :info} %))) [anomaly type error]))
      (when (and (string? error) (str/starts-with? error "can't dequeue")) :unexpected)))

(defn- counter-error [bounds]
  (when (and (sequential? bounds) (= 3 (count bounds)) (every? int? bounds))
    (let [[lower read upper] bounds]
      (cond (< read lower) :read-too-low
            (< upper read) :read-too-high))))

(defn- anomaly-names
  "What a checker found, sorted. The first way that gives any name is the only one used, so that
  what merely goes with an anomaly, such as stale reads with lost writes, changes no signature."
  [{:keys [anomaly-types bad-error-types errors bad-reads] :as result}]
  (->> [(remove gave-up (filter keyword? (mapcat elements [anomaly-types bad-error-types])))
        (for [[k error] (when (map? errors) errors) :when (and (keyword? k) (part? error) (:count error))] k)
        (reported result "lost" "unexpected")
        (reported result "duplicated" "duplicates")
        (reported result "stale")
        (reported result "forks" "illegal")
        (keep own-type (filter part? (mapcat elements [errors bad-reads])))
        (when (contains? result :reads) (keep counter-error (elements errors)))
        (keep own-type [result])]
       (some seq)
       (map name)
       (into (sorted-set))
       seq))

(defn- never-succeeded
  "The :fs that an invalid checker/stats blames. It is known by its shape, since a test may give it any key."
  [{:keys [valid? by-f] :as result}]
  (when (and (false? valid?) (map? by-f) (every? #{:valid? :count :ok-count :fail-count :info-count :by-f} (keys result)))
    (seq (for [[f counts] by-f :when (false? (:valid? counts))] f))))

(defn- stats? [[_ result]]
  (some? (never-succeeded result)))

(defn- evidence?
  "Tells a checker that includes checker/stats from one that only composes it."
  [result]
  (or (anomaly-names result) (some (fn [[k v]] (and (not= :failures k) (seq (elements v)))) result)))

(defn- failures
  "The parts of a checker's results that have this :valid? for a reason of their own, as [path part]."
  [valid? path results]
  (let [own (when (part? results) results)]
    (when (and (map? results) (= valid? (:valid? own valid?)))
      (let [inner (when (and (< (count path) max-depth) (not (never-succeeded own)))
                    (mapcat (fn [[k part]] (failures valid? (conj path k) part)) results))]
        (if (and (contains? own :valid?) (or (empty? inner) (and (every? stats? inner) (evidence? own))))
          [[path own]]
          inner)))))

(defn- only-stats-rejects? [results]
  (and (false? (:valid? results)) (every? stats? (failures false [] results))))

(defn- failure-time
  "When a checker's first anomaly happened. Knossos names the :op that it can't
  explain, the bank checker its :first-error, and Elle its :anomalies."
  [{:keys [op first-error anomalies]}]
  (some->> (concat [op first-error] (when (map? anomalies) (mapcat #(when (coll? %) %) (vals anomalies))))
           (keep latest-op-time)
           seq
           (apply min)))

(defn- summary
  "Names the checker that failed and its anomalies, but not its key: jepsen.independent lists those under :results."
  [path part]
  (let [names     (seq (for [[parent k] (map vector (cons nil path) path)
                             :when (and (keyword? k) (not= :results k) (not= :results parent))]
                         (name k)))
        anomalies (anomaly-names part)]
    (when (or names anomalies)
      (str "the " (when names (str (str/join "/" names) " ")) "checker rejected the history"
           (when anomalies (str ": " (str/join ", " anomalies)))))))

(defn- accounts
  "What there is to say of one failure, or of each crash that it lists."
  [logs [path part]]
  ;; Knossos's search paths are long, and say little without its picture.
  (let [details  (not-empty (dissoc part :valid? :configs :final-paths))
        evidence (when (or (seq path) details) (wire/excerpt (remove empty? [path details])))]
    (for [account (or (seq (logged/crashes logs part)) [{:summary (summary path part), :time (failure-time part)}])]
      (assoc account :evidence evidence, :path path, :part part))))

(defn- in-order
  "The earliest first, and a crash last, as an agent reports those too."
  [accounts]
  (sort-by (fn [{:keys [crashed time]}] [(some? crashed) (or time Long/MAX_VALUE)]) accounts))

(defn- told [history {:keys [path part] :as account}]
  (into {} (filter val) (assoc (select-keys account [:evidence :summary :time :crashed])
                               :grounds (when history (grounds/of path part history)))))

(defn- other-sorts
  "The first account with each summary but that of the first of all."
  [history [account & later]]
  (->> (dissoc (group-by :summary later) nil (:summary account)) vals (map first) in-order (take max-others) (map #(told history %)) seq))

(defn verdict
  "What the server is told of a checker's results: its first failure, and any :others of another sort, then a crash's repeats.
  checker/stats is no failure, and alone
  it gives :never-succeeded. `logs` is as for qnemesis.logged/crashes. With the `history`, each failure has its :grounds."
  ([results] (verdict results nil))
  ([results logs] (verdict results logs nil))
  ([results logs history]
   (let [valid?  (if (boolean? (:valid? results)) (:valid? results) :unknown)
         found   (when-not (true? valid?) (failures valid? [] results))
         real    (seq (remove stats? found))
         firsts  (in-order (mapcat #(accounts logs %) (or real found)))
         failed? (and real (false? valid?))
         ;; An agent may have seen only a crash's repeat, if the first came during a kill.
         others  (when failed? (seq (concat (other-sorts history firsts) (mapcat #(take max-repeats (:repeats %)) (take max-others firsts)))))
         blamed  (when-not real (seq (distinct (mapcat (comp never-succeeded second) found))))]
     (cond-> (merge {:valid? valid?} (cond-> (told (when failed? history) (first firsts)) (not failed?) (select-keys [:evidence])))
       others (assoc :others (vec others))
       blamed (assoc :never-succeeded (wire/plain blamed))))))

(defn with-logs
  "Adds to a verdict the nodes' lines from around its failures, and the server's `findings` so far."
  [verdict logs findings]
  (let [moments (concat (keep :time findings)
                        (mapcat #(cons (:time %) (grounds/moments (:grounds %))) (cons verdict (:others verdict))))
        lines   (logged/lines-around logs (distinct (remove nil? moments)))]
    (cond-> verdict (seq lines) (assoc :logs lines))))

(defn thin-history
  "A warning if almost no client op succeeded, for a run that no server watched."
  [history]
  (let [{:keys [invoke ok] :or {invoke 0, ok 0}}
        (frequencies (eduction (filter (comp int? :process)) (map :type) history))]
    (when (< (* ok min-success-share) (max invoke 1))
      (str "only " ok " of " invoke " client ops succeeded, so the checker had little to judge"))))

(defn with-entry
  "Adds our entry to a checker's results. Its :verdict is :pass only if the checker
  agrees and the entry said so, and checker/stats alone doesn't make it :fail. :valid? changes
  only when `strict?`, and never for the better."
  [{:keys [valid?] :as results} entry strict?]
  (let [verdict (cond (seq (:findings entry))                                   :fail
                      (and (false? valid?) (not (only-stats-rejects? results))) :fail
                      (and (true? valid?) (= :pass (:verdict entry)))           :pass
                      :else                                                     :inconclusive)]
    (cond-> (assoc results :qnemesis (assoc entry :verdict verdict))
      (and strict? (not (false? valid?))) (assoc :valid? ({:pass true, :fail false, :inconclusive :unknown} verdict)))))
