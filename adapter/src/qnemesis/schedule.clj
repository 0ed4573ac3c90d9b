(ns ^:no-doc qnemesis.schedule
  "Reads a schedule's file, and checks it against a test's catalogue, by the same
  rules as `qnemesis replay`. An error names the file and the line."
  (:require [clojure.edn :as edn]
            [clojure.string :as str]
            [clojure.walk :as walk]
            [qnemesis.wire :as wire])
  (:import (clojure.lang EdnReader$ReaderException LineNumberingPushbackReader)
           (java.io IOException StringReader)))

(set! *warn-on-reflection* true)

(def ^:private default-tail-seconds 10)
(def ^:private max-seconds (* 365 24 3600))

;; Where an error is

(defn- reader ^LineNumberingPushbackReader [{:keys [text]}]
  (LineNumberingPushbackReader. (StringReader. text)))

(defn- next-form [in]
  (edn/read {:eof ::end, :default tagged-literal} in))

(defn- enter!
  "Moves past the next opening bracket."
  [^LineNumberingPushbackReader in]
  (let [c (.read in)]
    (when-not (or (neg? c) (#{\{ \[ \(} (char c)))
      (when (= \; (char c)) (.readLine in))
      (recur in))))

(defn- line-of
  "The line of one of the file's keys, or of the nth op. Clojure's EDN reader keeps no positions."
  [source k nth-op]
  (let [in (doto (reader source) enter!)]
    (while (and k (not= k (next-form in)))
      (next-form in))
    (when nth-op
      (enter! in)
      (dotimes [_ (inc nth-op)] (next-form in)))
    (.getLineNumber in)))

(def ^:private strays
  "These come with pasted or converted text, and are hard to see."
  {\u0000 "a NUL, as in UTF-16; save it as UTF-8"
   \u001b "a terminal's colour codes"
   \u00a0 "a no-break space"
   \u201c "a curly quote"})

(defn- stray-hint [{:keys [text]}]
  (first (for [[index line] (map-indexed vector (str/split-lines text))
               stray        (keep strays line)]
           (str " (line " (inc index) " has " stray ")"))))

(defn- fail! [{:keys [file] :as source} line & text]
  (throw (ex-info (str "qnemesis: " file ": " (when line (str "line " line ": ")) (apply str text) (stray-hint source))
                  {:type :qnemesis/bad-schedule})))

(defn- fail-op! [source position problem]
  (fail! source (line-of source :ops position) "op " (inc position) ": " problem))

;; The file

(defn- shown [x] (wire/edn (wire/plain x 3)))

(def ^:private a-time
  [#(and (number? %) (<= 0 % max-seconds)) "seconds since the run began, such as 2.5"])
(def ^:private a-span
  [#(and (number? %) (<= 1e-9 % 3600)) "seconds, above 0 and at most 3600, such as 0.05"])
(def ^:private a-string [string? "a string"])
(def ^:private a-map [map? "a map"])
(def ^:private a-flag [boolean? "true or false"])

(def ^:private file-rules
  {:finding a-string, :signature a-string, :target a-map, :seed [int? "an integer"]
   :patience a-time, :until a-time, :ops [sequential? "a vector"]})
(def ^:private op-rules
  {:at a-time, :f [any?], :value [any?], :offered? a-flag, :heals? a-flag, :on a-map})
(def ^:private event-rules
  {:kind a-string, :node a-string, :freeze? a-flag, :after a-string, :within a-span})

(defn- flaw
  "The first thing wrong with a map, as [key text]. Other keys are refused, since
  a misspelt one would change the schedule in silence."
  [form rules required]
  (if-not (map? form)
    [nil (str "expected a map, not " (shown form))]
    (or (some (fn [[k v]]
                (let [[valid? expected] (rules k)]
                  (cond (nil? valid?) [k (str "unknown key " (shown k) "; the keys are " (str/join " " (keys rules)))]
                        (not (or (nil? v) (valid? v))) [k (str k " is " (shown v) "; it must be " expected)])))
              form)
        (some #(when (nil? (form %)) [nil (str % " is missing")]) required))))

(defn- op-flaw [op previous]
  (or (second (flaw op op-rules (if (:freeze? (:on op)) [:at] [:at :f])))
      (some->> (when (:on op) (flaw (:on op) event-rules [:kind])) second (str ":on: "))
      (when (not= (empty? (:after (:on op))) (nil? (:within (:on op)))) ":on: :after and :within go together")
      (when (and (:heals? op) (not (:offered? op))) ":heals? is only for an op with :offered? true")
      (when (< (:at op) (:at previous 0)) "it is earlier than the op before it")))

(defn- only-form [source]
  (let [in (reader source)]
    (try (let [form (next-form in)]
           (cond (= ::end form)           (fail! source nil "the file is empty")
                 (= ::end (next-form in)) form
                 :else                    (fail! source (.getLineNumber in) "more than one form")))
         (catch EdnReader$ReaderException e
           (fail! source (.getLineNumber in) (ex-message (ex-cause e)))))))

(defn- text-of [file]
  (try (str/replace-first (slurp file :encoding "UTF-8") #"^\uFEFF" "")
       (catch IOException e
         (throw (ex-info (str "qnemesis: can't read the schedule: " (ex-message e)) {:type :qnemesis/bad-schedule})))))

(defn read-file
  "Returns a map of :ops and :until, both in seconds, and the :file and its :text."
  [file]
  (let [source {:file (str file), :text (text-of (java.io.File. (str file)))}
        {:keys [ops until] :as form} (only-form source)]
    (when-let [[k problem] (flaw form file-rules [:ops])]
      (fail! source (line-of source k nil) problem))
    (doseq [[position op previous] (map vector (range) ops (cons nil ops))]
      (some->> (op-flaw op previous) (fail-op! source position)))
    (let [last-at (:at (last ops) 0)]
      (when (and until (< until last-at))
        (fail! source (line-of source :until nil) ":until is before the last op, at " last-at))
      (assoc source :ops (vec ops) :until (or until (+ last-at default-tail-seconds))))))

;; What the test allows

(defn- node-set
  "A collection of distinct nodes as a set, or nil if it is anything else."
  [nodes value]
  (when (and (coll? value) (not (map? value)) (every? (set nodes) value) (= (count value) (count (set value))))
    (set value)))

(defn- node-list? [spec nodes value]
  (let [n (count nodes), hit (node-set nodes value)]
    (and hit (= (count hit)
                ({:one 1, :minority-third (quot (dec n) 3), :minority (quot n 2), :majority (inc (quot n 2))
                  :all n, nil (max 1 (count hit))} spec)))))

(defn- split? [size nodes drops?]
  (let [far (set (filter #(drops? (first nodes) %) nodes))]
    (and size
         (contains? (hash-set size (- (count nodes) size)) (count far))
         (every? true? (for [a nodes, b nodes] (= (drops? a b) (not= (contains? far a) (contains? far b))))))))

(defn- ring?
  "Whether each node hears, and is heard by, a bare majority. Jepsen's ring is that shape only up to five nodes."
  [nodes drops?]
  (let [majority (inc (quot (count nodes) 2))]
    (and (<= (count nodes) 5)
         (every? true? (for [a nodes]
                         (and (not (drops? a a))
                              (= (- (count nodes) majority)
                                 (count (filter #(drops? a %) nodes))
                                 (count (filter #(drops? % a) nodes)))
                              (or (even? majority) (every? #(= (drops? a %) (drops? % a)) nodes))))))))

(defn- partition? [spec nodes grudge]
  (let [n (count nodes), drops? #(contains? (set (get grudge %1)) %2)]
    (and (map? grudge)
         (node-set nodes (vec (keys grudge)))
         (every? #(node-set nodes %) (vals grudge))
         (if (= :majorities-ring spec)
           (ring? nodes drops?)
           (split? ({:one 1, :minority-third (quot (dec n) 3), :majority (quot n 2)} spec) nodes drops?)))))

(defn- allows? [{:keys [effect values]} nodes value]
  (some #(or (= % value) ((if (= :partition effect) partition? node-list?) % nodes value)) values))

(defn- with-node-names
  "People write a node as n1 or :n1 too."
  [nodes value]
  (walk/postwalk #(or (when (ident? %) (some #{(name %)} nodes)) %) value))

(defn- respelt
  "A fault's op as the test writes it."
  [{:keys [value] :as op} {:keys [f values]} nodes]
  (assoc op :f f :value (or (first (filter #(wire/alike? value %) values)) (with-node-names nodes value))))

(defn- refusal [{:keys [f value offered?]} fault undo {:keys [faults nodes owed]}]
  (cond (not= (boolean offered?) (not (or fault undo)))
        (str "the test's catalogue is " (shown (mapcat (juxt :f (comp :f :undo)) faults))
             "; other ops, and only those, need :offered? true, and this is " (shown f))

        (and undo (some? value) (not (wire/alike? value (:value undo))))
        (str "the test's " f " has the value " (shown (:value undo)) ", not " (shown value))

        (and fault (not (allows? fault nodes value)))
        (str "the test doesn't allow " f " of " (shown value) ": its values are " (shown (:values fault))
             ", on the nodes " (shown nodes))

        (and fault (some #{fault} owed))
        (str "the test doesn't allow " f " again before " (:f (:undo fault)))))

(defn checked-ops
  "The ops to run, with healing added for whatever they leave in force. Throws if
  the test's own generator could not have produced one. An op that is only a freeze is left out."
  [{:keys [ops until] :as schedule} faults nodes]
  (let [step (fn [{:keys [owed] :as seen} [position {:keys [f] :as op}]]
               (let [fault (first (filter #(wire/alike? f (:f %)) faults))
                     undo  (first (filter #(wire/alike? f (:f %)) (map :undo faults)))
                     op    (cond-> op fault (respelt fault nodes))]
                 (some->> (refusal op fault undo seen) (fail-op! schedule position))
                 (-> seen
                     (update :ops conj (cond-> op undo (merge undo {:heals? true})))
                     (assoc :owed (cond-> (filterv #(not= undo (:undo %)) owed) fault (conj fault))))))
        seen (reduce step
                     {:ops [], :owed [], :faults faults, :nodes nodes}
                     (filter (comp :f second) (map-indexed vector ops)))]
    (into (:ops seen) (comp (map :undo) (distinct) (map #(assoc % :at until :heals? true))) (:owed seen))))
