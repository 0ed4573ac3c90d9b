(ns qnemesis.public.old-state
  "Loads a membership nemesis that was written before Jepsen's State had setup! and teardown!."
  (:refer-clojure :exclude [resolve])
  (:require [jepsen.nemesis.membership :as membership]
            [jepsen.nemesis.membership.state :as state]))

(defprotocol State
  (node-view [this test node])
  (merge-views [this test])
  (fs [this])
  (op [this test])
  (invoke! [this test op])
  (resolve [this test])
  (resolve-op [this test pair]))

(defn load! [namespace-name]
  (with-redefs [membership/State State]
    (require namespace-name))
  (extend (:on-interface State)
    state/State
    {:setup! (fn [this _] this), :teardown! (fn [_ _])
     :node-view node-view, :merge-views merge-views, :fs fs, :op op, :invoke! invoke!, :resolve resolve, :resolve-op resolve-op}))
