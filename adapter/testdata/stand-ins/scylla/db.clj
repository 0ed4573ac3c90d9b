(ns scylla.db
  "Stands in for the namespace with which ScyllaDB's Jepsen test runs its servers, as far as its nemesis calls it."
  (:require [jepsen.control :as c]
            [jepsen.db :as db]
            [qnemesis.public.nodes :as nodes]))

(defn- down? [node]
  (some #(nodes/suffers? % node) ["killed" "paused" "wiped"]))

(def db
  (reify
    db/Process
    (kill! [_ _ node] (nodes/harm! "killed" node))
    (start! [_ _ node]
      ;; Only an empty node can join again.
      (when (and (nodes/suffers? "wiped" node) (not (nodes/suffers? "disabled" node)))
        (run! #(nodes/mend! % node) ["wiped" "removed" "decommissioned"]))
      (nodes/mend! "killed" node))
    db/Pause
    (pause! [_ _ node] (nodes/harm! "paused" node))
    (resume! [_ _ node] (nodes/mend! "paused" node))))

(defn nodetool-status [test]
  (for [node (:nodes test)]
    {:node node, :id (str "id-" node), :state :normal, :status (if (down? node) :down :up)}))

(defn remove-node! [_ via {:keys [node]}]
  (cond (down? via)        :conn-refused
        (not (down? node)) :node-considered-alive
        :else              [:removed node (nodes/harm! "removed" node)]))

(defn decommission-node! [_ node]
  (if (down? node) :conn-refused [:decommissioned node (nodes/harm! "decommissioned" node)]))

(defn repair-node! [_ node] [:repaired node ""])
(defn wipe! [_ _ node] (nodes/harm! "wiped" node))
(defn disable! [] (nodes/harm! "disabled" c/*host*))
(defn enable! [] (nodes/mend! "disabled" c/*host*))
