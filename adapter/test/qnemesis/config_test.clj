(ns qnemesis.config-test
  (:require [clojure.string :as str]
            [clojure.test :refer [are deftest is]]
            [qnemesis.config :as config]))

(deftest the-environment-wins-over-options
  (is (= {:url "http://b:1", :name "c", :strategy :jepsen-matched, :seed -7, :fault-rate 2.5
          :token "t", :patience 1, :finish-timeout 30}
         (config/settings {:url "http://a:1", :name "a", :strategy :paper, :seed 1, :patience 1}
                          {"QNEMESIS_URL" "http://b:1/", "QNEMESIS_CAMPAIGN" "c", "QNEMESIS_SEED" "-7"
                           "QNEMESIS_STRATEGY" "jepsen-matched", "QNEMESIS_FAULT_RATE" "2.5"
                           "QNEMESIS_TOKEN" "t"}))))

(deftest healing-is-a-list-of-fs
  (is (= [:join :grow [:db :start]]
         (:healing (config/settings {} {"QNEMESIS_HEALING" "join,:grow [:db :start]"})))))

(deftest a-test-names-its-own-ops-and-words
  (is (= {:healing {:evict :readmit, [:db :jam] #{:mend :reboot}}, :idle [:peek], :one-shot [:poke [:db :poke]]
          :ineffective [:dud "wet powder" -1 nil]}
         (-> (config/settings {:idle [:other]}
                              {"QNEMESIS_HEALING" "{evict readmit, [db jam] #{mend :reboot}}", "QNEMESIS_IDLE" "peek"
                               "QNEMESIS_ONE_SHOT" "poke,[db poke]", "QNEMESIS_INEFFECTIVE" "dud,\"wet powder\",-1,nil"})
             (select-keys [:healing :idle :one-shot :ineffective])))))

(deftest blanks-are-not-settings
  (is (= "http://127.0.0.1:5000" (:url (config/settings {:url nil} {"QNEMESIS_URL" " "})))))

(defn- complaint [options env]
  (try (config/settings options env)
       (catch clojure.lang.ExceptionInfo e (ex-message e))))

(deftest a-bad-setting-is-named
  (are [options env text] (str/includes? (complaint options env) text)
    {:stratgy :random} {}                            "unknown option :stratgy"
    {:patience 0}      {}                            ":patience must be a positive"
    {}                 {"QNEMESIS_SEED" "x"}         "QNEMESIS_SEED must be an integer"
    {}                 {"QNEMESIS_FAULT_RATE" "NaN"} "QNEMESIS_FAULT_RATE must be"
    {}                 {"QNEMESIS_HEALING" "[:a"}    "QNEMESIS_HEALING must be"
    {}                 {"QNEMESIS_IDLE" "a] [b"}     "QNEMESIS_IDLE must be"
    {:idle :peek}      {}                            ":idle must be a collection"
    {:one-shot [nil]}  {}                            ":one-shot must be a collection"
    {:ineffective "x"} {}                            ":ineffective must be a collection"
    {:idle (range)}    {}                            "at most 256"
    {:healing {:a nil}} {}                           ":healing must be"
    {:healing {:a #{}}} {}                           ":healing must be"
    {:healing {:a :a}} {}                            ":a both healing and a fault"
    {:healing [:a]}    {"QNEMESIS_IDLE" "a"}         ":a both idle and healing"
    {}                 {"QNEMESIS_URL" "host:5000"}  "QNEMESIS_URL must be a URL"))

(deftest a-bad-token-is-not-repeated
  (is (not (str/includes? (complaint {:token "top\nsecret"} {}) "secret"))))
