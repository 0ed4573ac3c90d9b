(ns suite.redisraft.api-test
  (:require [clojure.string :as str]
            [clojure.test :refer [are deftest is]]
            [suite.redisraft.api :as api]))

(deftest status-is-read-with-or-without-the-modules-prefix
  (doseq [prefix ["" "raft_"]]
    (let [lines  ["node_id:7" "state:up" "role:follower" "is_voting:yes" "leader_id:8"
                  "node1:id=8,state=connected,voting=yes,addr=n1,port=6379"
                  "node2:id=9,state=connect_error,voting=no,addr=n3,port=6379"]
          status (api/parse-status (str/join (map #(str prefix % "\r\n") lines)))]
      (is (= {:id     "7", :state "up", :leads? false, :voter? true
              :peers #{{:node "n1", :id "8", :voter? true, :leads? true}
                       {:node "n3", :id "9", :voter? false, :leads? false}}}
             (update status :peers set))))))

(deftest an-error-that-can-follow-a-commit-is-no-refusal
  (are [refusal? error] (= refusal? (api/refusal? error))
    true  "MOVED 0 n2:6379"
    true  "CLUSTERDOWN No raft leader"
    true  "-ERR a voting change is already in progress"
    false "TIMEOUT not committed yet"
    false "NOTLEADER leadership not guaranteed"
    false "ERR bad reply from leader"))
