(ns suite.nats.set-test
  (:require [clojure.test :refer [are deftest]]
            [suite.nats.set :as set]))

(def ^:private adds
  [{:type :ok, :f :add, :value 1} {:type :ok, :f :add, :value 2} {:type :info, :f :add, :value 3}])

(deftest sorts-of-loss-are-told-apart
  (are [broken copies] (let [results (set/check-copies (into adds (for [copy copies] {:type :ok, :f :read, :value copy})))]
                         (= [broken (empty? broken)]
                            [(filter #(false? (:valid? (results %))) (keys results)) (:valid? results)]))
    []                []
    []                [[1 2] [1 2 3]]
    ;; The set's own checker reports this.
    []                [[1] [1]]
    [:replicas-agree] [[1 2] [1]]
    [:replicas-agree] [[] [1 2]]
    [:stream-remains] [[] []]))
