(ns ^:no-doc qnemesis.config
  "The adapter's settings: defaults, then options, then the environment, which
  wins so that `qnemesis compare` can drive a test that sets its own."
  (:require [clojure.edn :as edn]
            [clojure.string :as str]
            [clojure.walk :as walk]
            [qnemesis.agent :as agent]
            [qnemesis.declared :as declared]))

(set! *warn-on-reflection* true)

(def ^:private defaults
  {:url "http://127.0.0.1:5000"
   :patience 5
   :finish-timeout 30})

(defn- parse-list
  "Reads forms such as `join,:grow [db start]`. A word needs no colon."
  [text]
  (let [[forms & more] (edn/read-string (str "[[" text "\n]]"))]
    (when-not more
      (walk/postwalk #(if (symbol? %) (keyword %) %) forms))))

(defn- parse-healing [text]
  (let [forms (parse-list text)]
    (if (and (map? (first forms)) (not (next forms))) (first forms) forms)))

(def ^:private variables
  "Each option that the environment can set: its variable, and how to parse it."
  {:url        ["QNEMESIS_URL" identity]
   :name       ["QNEMESIS_CAMPAIGN" identity]
   :token      ["QNEMESIS_TOKEN" identity]
   :agent      ["QNEMESIS_AGENT" agent/parse-option]
   :strategy   ["QNEMESIS_STRATEGY" #(keyword (str/replace % #"^:" ""))]
   :healing    ["QNEMESIS_HEALING" parse-healing]
   :idle       ["QNEMESIS_IDLE" parse-list]
   :one-shot   ["QNEMESIS_ONE_SHOT" parse-list]
   :ineffective ["QNEMESIS_INEFFECTIVE" parse-list]
   :schedule   ["QNEMESIS_SCHEDULE" identity]
   :strict?    ["QNEMESIS_STRICT" {"true" true, "1" true, "false" false, "0" false}]
   :recovery-limit ["QNEMESIS_RECOVERY_LIMIT" #(Double/parseDouble %)]
   :shortest-hold ["QNEMESIS_SHORTEST_HOLD" #(Double/parseDouble %)]
   :longest-hold ["QNEMESIS_LONGEST_HOLD" #(Double/parseDouble %)]
   :seed       ["QNEMESIS_SEED" #(Long/parseLong %)]
   :fault-rate ["QNEMESIS_FAULT_RATE" #(Double/parseDouble %)]})

(defn- positive? [x]
  (and (number? x) (< 0 x Double/POSITIVE_INFINITY)))

(defn- matches [pattern]
  #(and (string? %) (re-matches pattern %)))

(def ^:private max-listed
  "The server's limit."
  256)

(defn- listed? [x]
  (and (coll? x) (<= (bounded-count (inc max-listed) x) max-listed)))

(defn- values? [x]
  (and (listed? x) (not (map? x))))

(defn- fs? [x]
  (and (values? x) (not-any? (some-fn nil? map? fn?) x)))

(defn- healing? [x]
  (if (map? x)
    (let [pairs (declared/pairs x)]
      (and (not-any? #{#{}} (vals x)) (fs? (map :fault pairs)) (fs? (map :healing pairs))))
    (listed? x)))

(def ^:private length-of-time
  [#(and (positive? %) (<= 1e-3 % 1e9)) "a positive number of seconds"])

(def ^:private rules
  {:url            [(matches #"https?://[^\s@/]+(/\S*)?") "a URL such as http://127.0.0.1:5000"]
   :name           [string? "a string"]
   :token          [(matches #"\p{Graph}+") "printable ASCII without spaces"]
   :agent          [agent/option? (str "true, false or a map with any of " (str/join " " agent/option-keys))]
   :strategy       [keyword? "a keyword such as :adaptive"]
   :seed           [int? "an integer"]
   :fault-rate     [positive? "a positive number of faults per minute"]
   :healing        [healing? "a collection of at most 256 :f values, or a map from each fault's :f to that of its healing"]
   :idle           [fs? "a collection of at most 256 :f values"]
   :one-shot       [fs? "a collection of at most 256 :f values"]
   :ineffective    [values? "a collection of at most 256 values, such as [:no-target]"]
   :schedule       [#(or (string? %) (instance? java.io.File %)) "the path of a schedule's file"]
   :strict?        [boolean? "true or false"]
   :recovery-limit length-of-time
   :shortest-hold  length-of-time
   :longest-hold   length-of-time
   :patience       [positive? "a positive number of seconds"]
   :finish-timeout [positive? "a positive number of seconds"]})

(defn- checked
  "The error leaves the value out, since it may be a secret."
  [option source value]
  (let [[valid? expected] (rules option)]
    (cond (nil? valid?)  (throw (ex-info (str "qnemesis: unknown option " option "; the options are "
                                              (str/join " " (sort (keys rules))))
                                         {:type :qnemesis/bad-option}))
          (valid? value) [option value]
          :else          (throw (ex-info (str "qnemesis: " source " must be " expected)
                                         {:type :qnemesis/bad-option})))))

(defn- from-environment [env]
  (for [[option [variable parse]] variables
        :let [text (get env variable)]
        :when (not (str/blank? text))]
    (checked option variable (try (parse (str/trim text))
                                  (catch RuntimeException _ nil)))))

(defn- consistent
  "An op can be only one thing."
  [{:keys [healing idle one-shot] :as settings}]
  (let [roles {"idle"                   idle
               "one-shot"               one-shot
               "healing"                (if (map? healing) (map :healing (declared/pairs healing)) healing)
               "a fault that is healed" (when (map? healing) (keys healing))}]
    (doseq [[a these] roles, [b those] roles, f (filter (set those) these)
            :when (pos? (compare a b))]
      (throw (ex-info (str "qnemesis: the options call " (pr-str f) " both " a " and " b) {:type :qnemesis/bad-option})))
    settings))

(defn settings
  "Merges and checks the settings. A nil option counts as not given."
  [options env]
  (-> defaults
      (into (for [[option value] options :when (some? value)]
              (checked option option value)))
      (into (from-environment env))
      (as-> merged (cond-> merged (:agent merged) (update :agent #(agent/merge-options (:agent options) %))))
      (update :url str/replace #"/+$" "")
      consistent))
