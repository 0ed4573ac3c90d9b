(ns suite.register
  "Jepsen's linearizable register workload, for any suite that has a client for it."
  (:require [jepsen.checker :as checker]
            [jepsen.checker.timeline :as timeline]
            [jepsen.independent :as independent]
            [jepsen.tests.linearizable-register :as register]
            [knossos.model :as model]))

(def absent
  "What a client must read from a key that was never written. Knossos takes a
  read of nil to mean 'unknown' and accepts it at any time, which hides stale reads."
  :absent)

(def ^:private key-checker
  "Jepsen's, except that only a key that fails gets a timeline, which takes longer than its check."
  (let [linearizable (checker/compose {:linearizable (checker/linearizable {:model (model/cas-register absent)})})]
    (reify checker/Checker
      (check [_ test history options]
        (let [result (checker/check linearizable test history options)]
          (when-not (true? (:valid? result))
            (checker/check-safe (timeline/html) test history options))
          result)))))

(defn workload [options client]
  (assoc (register/test {:nodes (:nodes options), :per-key-limit 100})
         :client  client
         :checker (independent/checker key-checker)))
