(ns suite.nats.queue-test
  (:require [clojure.test :refer [are deftest]]
            [suite.nats.queue :as queue]))

(defn- enqueue [type value number]
  [{:type :invoke, :f :enqueue, :value value} {:type type, :f :enqueue, :value value, :sequence number}])

(defn- took [& values] {:type :ok, :f :dequeue, :value values})

(def ^:private drained {:type :ok, :f :drain, :value [], :drained? true})

(deftest each-broken-promise-is-named
  (are [valid broken ops] (let [results (queue/check (flatten ops))]
                            (= [valid broken] [(:valid? results) (filter #(false? (:valid? (results %))) (keys results))]))
    true     []                  [(enqueue :ok 7 1) (took 7) (took 7) drained]
    true     []                  [(enqueue :info 7 nil) (enqueue :info 8 nil) (took 8) drained]
    :unknown []                  [(enqueue :ok 7 1)]
    false    [:all-delivered]    [(enqueue :ok 7 1) drained]
    false    [:only-published]   [(enqueue :fail 7 nil) (took 7) drained]
    false    [:only-published]   [(took 7)]
    false    [:unique-sequences] [(enqueue :ok 7 1) (enqueue :ok 8 1) (took 7 8) drained]))
