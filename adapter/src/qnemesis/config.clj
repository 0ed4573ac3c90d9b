(ns ^:no-doc qnemesis.config
  "The adapter's settings: defaults, then options, then the environment, which
  wins so that `qnemesis compare` can drive a test that sets its own."
  (:require [clojure.edn :as edn]
            [clojure.string :as str]
            [qnemesis.agent :as agent]))

(set! *warn-on-reflection* true)

(def ^:private defaults
  {:url "http://127.0.0.1:5000"
   :patience 5
   :finish-timeout 30})

(def ^:private variables
  "Each option that the environment can set: its variable, and how to parse it."
  {:url        ["QNEMESIS_URL" identity]
   :name       ["QNEMESIS_CAMPAIGN" identity]
   :token      ["QNEMESIS_TOKEN" identity]
   :agent      ["QNEMESIS_AGENT" agent/parse-option]
   :strategy   ["QNEMESIS_STRATEGY" #(keyword (str/replace % #"^:" ""))]
   :healing    ["QNEMESIS_HEALING" #(mapv (fn [f] (if (symbol? f) (keyword f) f))
                                          (edn/read-string (str "[" % "]")))]
   :schedule   ["QNEMESIS_SCHEDULE" identity]
   :strict?    ["QNEMESIS_STRICT" {"true" true, "1" true, "false" false, "0" false}]
   :recovery-limit ["QNEMESIS_RECOVERY_LIMIT" #(Double/parseDouble %)]
   :seed       ["QNEMESIS_SEED" #(Long/parseLong %)]
   :fault-rate ["QNEMESIS_FAULT_RATE" #(Double/parseDouble %)]})

(defn- positive? [x]
  (and (number? x) (< 0 x Double/POSITIVE_INFINITY)))

(defn- matches [pattern]
  #(and (string? %) (re-matches pattern %)))

(def ^:private rules
  {:url            [(matches #"https?://[^\s@/]+(/\S*)?") "a URL such as http://127.0.0.1:5000"]
   :name           [string? "a string"]
   :token          [(matches #"\p{Graph}+") "printable ASCII without spaces"]
   :agent          [agent/option? (str "true, false or a map with any of " (str/join " " agent/option-keys))]
   :strategy       [keyword? "a keyword such as :adaptive"]
   :seed           [int? "an integer"]
   :fault-rate     [positive? "a positive number of faults per minute"]
   :healing        [coll? "a collection of :f values"]
   :schedule       [#(or (string? %) (instance? java.io.File %)) "the path of a schedule's file"]
   :strict?        [boolean? "true or false"]
   :recovery-limit [#(and (positive? %) (<= 1e-3 % 1e9)) "a positive number of seconds"]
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

(defn settings
  "Merges and checks the settings. A nil option counts as not given."
  [options env]
  (-> defaults
      (into (for [[option value] options :when (some? value)]
              (checked option option value)))
      (into (from-environment env))
      (as-> merged (cond-> merged (:agent merged) (update :agent #(agent/merge-options (:agent options) %))))
      (update :url str/replace #"/+$" "")))
