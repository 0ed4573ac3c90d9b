(ns suite.etcd.watch-test
  (:require [clojure.test :refer [are deftest is]]
            [suite.etcd.watch :as watch]))

(defn- wrote [revision value] {:type :ok, :f :write, :value value, :revision revision})

(defn- saw [stream & revisions]
  {:type :ok, :f :watch, :value [{:stream stream, :events (for [r revisions] [r (- r)])}]})

(defn- from [start op] (assoc-in op [:value 0 :start] start))

(defn- check [ops]
  (watch/check (map-indexed #(assoc %2 :time %1) ops)))

(deftest each-broken-promise-is-named
  (are [broken ops] (let [results (check ops)]
                      (= [broken (empty? broken)]
                         [(filter #(false? (:valid? (results %))) (keys results)) (:valid? results)]))
    []            [(wrote 2 -2) (saw 1 2 3) (saw 1 4)]
    ;; A new stream may start anywhere, and a write that nobody saw may not have happened.
    []            [(saw 1 4 5) (saw 2 2 3) {:type :info, :f :write, :value 9} (saw 1 7)]
    []            [(wrote 2 -2) (from 3 (saw 1 3)) (from 3 (saw 2 3 5)) (from 4 (saw 3 5))]
    [:from-start] [(from 3 (saw 1 2 3))]
    [:no-gaps]    [(wrote 3 -3) (from 3 (saw 1 4))]
    [:in-order]   [(saw 1 2 3) (saw 1 3)]
    [:in-order]   [(saw 1 3 2)]
    [:no-gaps]    [(saw 1 2 4) (wrote 3 -3)]
    [:no-gaps]    [(saw 1 2) (saw 2 3) (saw 1 4)]
    [:same-value] [(wrote 2 7) (saw 1 2)]
    [:same-value] [(wrote 2 7) (wrote 2 8)]))

(deftest the-first-anomaly-is-the-one-reported
  (is (= {:valid? false, :count 2, :stream 1, :after 3, :revision 2, :value -2, :op {:type :ok, :f :watch, :time 1}}
         (:in-order (check [(saw 1 2 3) (saw 1 2 3) (saw 1 2)])))))
