(ns suite.etcd.ready-test
  (:require [clojure.test :refer [deftest is]]
            [suite.etcd.ready :as ready]))

(def ^:private refusal
  "{\"msg\":\"failed to publish local member to cluster through raft\",\"error\":\"etcdserver: too many requests\"}")

(deftest only-many-refusals-with-no-success-after-them-are-stuck
  (is (ready/stuck? (concat (repeat 2000 refusal) ["some other line"])))
  (is (not (ready/stuck? (repeat 5 refusal))))
  (is (not (ready/stuck? (concat (repeat 2000 refusal) ["published local member to cluster through raft"])))))
