(ns ^:no-doc qnemesis.naming
  "Says what the names of a test's nemesis ops mean. It is a port of the Go package
  internal/fault/naming, which the server and `analyze` use, and is tested against
  that package's cases. Change the two together."
  (:require [clojure.string :as str]
            [qnemesis.naming.name :as name]
            [qnemesis.naming.pairing :as pairing]
            [qnemesis.naming.words :as w]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(defn- text [f]
  (cond (keyword? f) (subs (str f) 1)
        (string? f)  f
        :else        (wire/edn (wire/plain f))))

(defn- read-names [fs]
  (let [names (map #(assoc (name/split-scope (text %)) :f %) fs)
        known (disj (set (mapcat #(conj (:words %) (str/join "-" (:words %))) names)) "")]
    (zipmap fs (map #(name/read-words known %) names))))

(defn- give [by-f role fs]
  (reduce (fn [by-f f] (update by-f f #(if (:declared? %) % (assoc % :role role :declared? true)))) by-f fs))

(defn- declare-pair [by-f {:keys [fault healing]}]
  (let [may-be? #(or (not (:declared? (by-f %1))) (= %2 (:role (by-f %1))))]
    (if (and (not= fault healing) (may-be? fault :lasting) (may-be? healing :healing))
      (-> by-f
          (give :lasting [fault])
          (give :healing [healing])
          (assoc-in [healing :used?] true)
          (update-in [fault :healed-by] #(vec (distinct (conj % healing)))))
      by-f)))

(defn- with-declared [by-f {:keys [idle healing one-shot pairs]}]
  (reduce declare-pair (-> by-f (give :idle idle) (give :healing healing) (give :one-shot one-shot)) pairs))

(defn- settle-switches [peers]
  (reduce (fn [peers i] (cond-> peers (:switches? (peers i)) (update i name/settle-switch peers)))
          peers
          (range (count peers))))

(defn- meaning [{:keys [role healed-by family used? declared?] :as n}]
  (let [role (cond (= :permanent role) role
                   (seq healed-by)     :lasting
                   (and (= :healing role) (name/upkeep? n) (not used?) (not declared?)) :one-shot
                   :else               role)]
    {:role      role
     :healed-by (if (= :permanent role) [] healed-by)
     :effect    (when-not (#{:healing :idle} (:role n)) ({:process :kill, :paused :pause} family))}))

(defn classify
  "Maps each of `fs`, which are in order of first appearance, and each declared :f, to its

    :role       :lasting, :one-shot, :permanent or :unknown for a fault; or :healing, or :idle
    :healed-by  the fs that heal it
    :effect     :kill or :pause, for a fault whose name says so

  `declared` has the test's own :idle, :healing and :one-shot fs, and :pairs of :fault and
  :healing, which count in that order. A meaning may change as more names become known."
  [fs {:keys [healing idle one-shot pairs] :as declared}]
  (let [fs   (distinct (concat fs healing idle one-shot (mapcat (juxt :fault :healing) pairs)))
        by-f (with-declared (read-names fs) declared)]
    (into {}
          (for [peers (vals (group-by :scope (map by-f fs)))
                n     (pairing/pair-up (settle-switches peers))]
            [(:f n) (meaning n)]))))

(defn either-way?
  "Whether a name is a bare :start or :stop, which one test uses for a fault and the next for its healing."
  [f]
  (contains? #{["start"] ["stop"]} (:words (name/split-scope (text f)))))

(defn removes?
  "Whether a fault's name says that it takes a node out of the cluster."
  [f]
  (let [{:keys [words] :as n} (name/split-scope (text f))]
    (or (= :membership (w/family-of words)) (name/has? n #{"remove"}))))

(defn refusal?
  "Whether a fault's completion surely says that it did nothing, in the usual words or the test's `own`."
  [value own]
  (when (or (keyword? value) (string? value))
    (let [said (w/hyphenated (text value))]
      (or (re-find #"^(?:no-(?:target|leader)s?|skipped|noop)$|-(?:refused|not-found)$" said)
          (some #(= said (w/hyphenated (text %))) own)))))
