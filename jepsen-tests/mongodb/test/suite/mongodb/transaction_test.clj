(ns suite.mongodb.transaction-test
  (:require [clojure.test :refer [are deftest]]
            [suite.failure :as failure]
            [suite.mongodb.transaction :as transaction]))

(def ^:private committed {"ok" 1.0})
(def ^:private unreplicated {"ok" 1.0, "writeConcernError" {"codeName" "PrimarySteppedDown"}})
(def ^:private forgotten {"ok" 0.0, "codeName" "NoSuchTransaction"})
(def ^:private aborted (assoc forgotten "errorLabels" ["TransientTransactionError"]))

(defn- op-type
  "The type of an op whose attempts to commit get these replies, or throw these failures, until time is up."
  [attempts]
  (let [left  (atom attempts)
        next! #(let [[[attempt]] (swap-vals! left rest)]
                 (if (map? attempt) attempt (throw attempt)))
        retry (fn retry [seconds f] (if (next @left) (failure/recover f (fn [_] (retry seconds f))) (f)))]
    (with-redefs [failure/retry retry]
      (failure/recover #(do (transaction/commit! next! (constantly nil)) :ok)
                       #(:type (failure/completion {} %))))))

(deftest a-commit-fails-only-on-the-servers-word
  (are [type attempts] (= type (op-type attempts))
    :ok   [committed]
    :ok   [(failure/indefinite :timeout) unreplicated committed]
    :fail [aborted]
    :fail [(failure/indefinite :timeout) aborted]
    :info [unreplicated]
    :info [forgotten]
    :info [(failure/indefinite :timeout) (failure/definite :no-connection)]))
