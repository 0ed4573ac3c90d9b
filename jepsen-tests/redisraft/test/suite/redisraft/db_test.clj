(ns suite.redisraft.db-test
  (:require [clojure.test :refer [deftest is]]
            [suite.redisraft.db :as db]))

(deftest only-a-node-that-starts-afresh-has-forgotten-its-log
  (let [unreadable "# <raft> Failed to read log file header, file=redisraft.db.1"
        state      #(str "* <raft> Raft module loaded, state is '" % "'")]
    (is (db/forgot-its-log? [unreadable (state "uninitialized")]))
    (is (not (db/forgot-its-log? [unreadable (state "loading")])))
    (is (not (db/forgot-its-log? ["Redis is starting" (state "uninitialized")])))))
