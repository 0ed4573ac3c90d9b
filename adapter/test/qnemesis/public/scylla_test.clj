(ns qnemesis.public.scylla-test
  "The nemesis of ScyllaDB's Jepsen test, unedited, on stand-in nodes."
  (:require [clojure.test :refer [deftest is testing]]
            [jepsen.control.util :as cu]
            [jepsen.nemesis.membership :as membership]
            [qnemesis.public.nodes :as nodes]
            [qnemesis.public.old-state :as old-state]
            [scylla.db :as db]))

(old-state/load! 'scylla.nemesis)

(defn- run [faults seconds final-reads?]
  ;; Today's nemesis-packages installs a tool for corrupting files, even with that fault off.
  (with-redefs [cu/install-archive!           (constantly nil)
                membership/node-view-interval 0.05]
    (nodes/run (scylla.nemesis/package {:db db/db, :faults faults, :partition {:targets [:majority]}, :interval 10})
               seconds final-reads? {:ineffective [:node-considered-alive :remove-in-progress]})))

(deftest every-fault-is-offered-and-healed
  (doseq [final-reads? [true false]
          [switches faults harms]
          [[#{:kill :pause :partition :clock :decommission :repair}
            #{:kill :pause :start-partition :bump-clock :strobe-clock :decommission-node :wipe-node :repair-node}
            #{"killed" "paused" "partition" "clock" "decommissioned" "wiped" "disabled"}]
           ;; Only a node that is down can be removed, which is rare among all of the others.
           [#{:kill :remove} #{:kill :remove-node :wipe-node} #{"killed" "removed" "wiped" "disabled"}]]]
    (testing [switches final-reads?]
      (let [{:keys [chosen mended]} (run switches 15 final-reads?)]
        (is (= faults (set (filter faults chosen))))
        (is (= harms mended))))))

(deftest a-removal-that-the-time-limit-cuts-short-is-finished
  (doseq [final-reads? [true false], _ (range 3)]
    (is (contains? (:chosen (run #{:decommission} 2 final-reads?)) :decommission-node))))

(deftest a-repair-is-a-fault-and-a-pass-is-not
  (is (pos? (:faults (:document (run #{:repair} 2 false)))))
  (is (zero? (:faults (:document (run #{:membership} 2 false))))))
