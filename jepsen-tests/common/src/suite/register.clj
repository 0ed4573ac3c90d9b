(ns suite.register
  "Jepsen's linearizable register workload, for any suite that has a client for it."
  (:require [jepsen.tests.linearizable-register :as register]
            [knossos.model :as model]))

(def absent
  "What a client must read from a key that was never written. Knossos takes a
  read of nil to mean 'unknown' and accepts it at any time, which hides stale reads."
  :absent)

(defn workload [options client]
  (assoc (register/test {:nodes         (:nodes options)
                         :model         (model/cas-register absent)
                         :per-key-limit 100})
         :client client))
