(ns suite.mongodb.transaction
  "A transaction's commit, as MongoDB's specification for drivers has it: while the outcome
  is unknown, ask again. That repeats no write, and the transaction is never run a second time."
  (:require [suite.failure :as failure]
            [suite.mongodb.wire :as wire]))

(def ^:private commit-seconds 10)

(defn outcome
  "What the reply to a commit says: :committed, or :aborted if it invites the client to start afresh. Else it fails."
  [{:strs [errorLabels] :as reply}]
  (if (and (= "NoSuchTransaction" (wire/error reply)) (some #{"TransientTransactionError"} errorLabels))
    :aborted
    (do (wire/checked reply) :committed)))

(defn commit!
  "Calls (send-commit!) for a reply until one gives the outcome, and (reconnect!) after any that doesn't.
  Fails definitely only on the server's word: an attempt that was never sent says nothing of those before it."
  [send-commit! reconnect!]
  (let [attempt! #(failure/recover (comp outcome send-commit!)
                                   (fn [{:keys [error]}]
                                     (reconnect!)
                                     (throw (failure/indefinite error))))]
    (when (= :aborted (failure/retry commit-seconds attempt!))
      (throw (failure/definite :aborted-at-commit)))))
