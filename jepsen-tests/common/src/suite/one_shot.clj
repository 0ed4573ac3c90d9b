(ns suite.one-shot
  "Faults that are a single op, with nothing to heal."
  (:require [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [suite.failure :as failure]))

(defrecord Nemesis [f perform!]
  nemesis/Reflection
  (fs [_] #{f})

  nemesis/Nemesis
  (setup! [this _] this)
  (invoke! [_ test op]
    (failure/recover #(assoc op :value (perform! test)) #(assoc op :error (:error %))))
  (teardown! [_ _]))

(defn package
  "A nemesis package for the fault `f`. `perform!` takes the test, and returns the op's value."
  [f color perform! options]
  {:nemesis   (->Nemesis f perform!)
   :generator (gen/stagger (:interval options) (gen/repeat {:type :info, :f f}))
   :perf      #{{:name (name f), :fs #{f}, :color color}}})
