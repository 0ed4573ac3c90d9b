(ns suite.etcd.lease-test
  (:require [clojure.test :refer [are deftest is]]
            [jepsen.history :as history]
            [suite.etcd.api :as api]
            [suite.etcd.lease :as lease]))

(defn- verdict
  "Each op is [began ended outcome], in seconds, on one lease."
  [ops]
  (->> (for [[process [began ended outcome]] (map-indexed vector ops)
             [type seconds]                  [[:invoke began] [:ok ended]]]
         {:type type, :process process, :f :keep-alive, :time (long (* 1e9 seconds)), :value {:lease 1, :outcome outcome}})
       (sort-by :time)
       vec
       history/history
       lease/check
       :valid?))

(deftest a-lease-is-promised-only-while-it-has-never-lapsed
  (are [valid? ops] (= valid? (verdict (cons [0 1 :granted] ops)))
    false    [[1 2 :gone]]
    false    [[3 4 :renewed] [6 7 :renewed] [9 10 :gone]]
    true     [[3 4 :renewed] [6 9 :gone]]
    ;; The renewal may have happened as it began.
    true     [[1 4 :renewed] [6 7 :gone]]
    ;; Or as it ended, when the lease had lapsed.
    true     [[3 6 :renewed] [6 7 :gone]]
    true     [[6 7 :renewed] [7 8 :renewed] [8 9 :gone]]
    :unknown [[3 4 :unconfirmed] [6 7 :gone]]))

(deftest a-renewal-counts-only-within-one-term
  (doseq [[outcome renewal kvs] [[:renewed {:header {:raft_term "2"}, :TTL "5"} [{}]]
                                 [:unconfirmed {:header {:raft_term "1"}, :TTL "5"} [{}]]
                                 [:unconfirmed {:header {:raft_term "2"}} [{}]]
                                 [:unconfirmed nil [{}]]
                                 [:gone {:header {:raft_term "2"}, :TTL "5"} nil]]]
    (with-redefs [api/call! (fn [& _] {:result renewal, :header {:raft_term "2", :revision "9"}, :kvs kvs})]
      (is (= outcome (api/keep-alive! "n1" 1))))))
