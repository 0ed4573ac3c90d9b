(ns suite.etcd.revisions-test
  (:require [clojure.test :refer [are deftest is]]
            [suite.etcd.revisions :as revisions]))

(defn- began [process] {:type :invoke, :process process})
(defn- ended [process revision] {:type :ok, :process process, :revision revision})

(deftest only-an-op-that-began-later-must-be-as-high
  (are [valid? history] (= valid? (:valid? (revisions/check history)))
    true  [(began 0) (ended 0 5) (began 1) (ended 1 5)]
    true  [(began 0) (began 1) (ended 0 5) (ended 1 4)]
    true  [(began 0) (ended 0 5) (began 0) {:type :info, :process 0}]
    false [(began 0) (ended 0 5) (began 0) (ended 0 4)]
    false [(began 0) (began 1) (ended 0 5) (ended 1 3) (began 2) (ended 2 4)]))

(deftest the-first-fall-is-the-one-reported
  (is (= {:valid? false, :anomaly :fell, :count 2, :op (ended 1 4), :after (ended 0 5)}
         (revisions/check [(began 0) (ended 0 5) (began 1) (ended 1 4) (began 1) (ended 1 3)]))))
