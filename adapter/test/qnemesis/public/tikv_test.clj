(ns qnemesis.public.tikv-test
  "The nemesis of TiKV's Jepsen test, unedited, on stand-in nodes."
  (:require [clojure.test :refer [deftest is testing]]
            [jepsen.tikv.nemesis :as tikv]
            [qnemesis.public.nodes :as nodes]))

(defn- package [& switches]
  (tikv/nemesis {:nemesis (assoc (zipmap switches (repeat true)) :interval 10)}))

(def ^:private faults
  #{:kill-pd :kill-kv :pause-pd :pause-kv :shuffle-leader :shuffle-region :random-merge :start-partition})

(def ^:private harms
  #{"killed pd" "killed kv" "paused pd" "paused kv" "partition"
    "shuffle-leader-scheduler" "shuffle-region-scheduler" "random-merge-scheduler"})

(defn- counts-only-faults? [{:keys [invoked document]}]
  (= (count (filter (comp faults :f) invoked)) (:faults document)))

(deftest every-fault-is-offered-and-healed
  (doseq [[switches final-reads?] [[[] true] [[] false] [[:long-recovery] false]]]
    (testing [switches final-reads?]
      (let [outcome (nodes/run (apply package :kill :pause :schedules :partition switches) 20 final-reads? {})]
        (is (= faults (set (filter faults (:chosen outcome)))))
        (is (= harms (:mended outcome)))
        (is (counts-only-faults? outcome))))))

(deftest every-shape-of-partition-is-offered
  (is (= #{:single-node :pd-leader :half :ring}
         (set (keep :partition-type (:invoked (nodes/run (package :partition) 8 false {})))))))

(deftest the-scripted-restart-gets-no-further-than-under-jepsen-but-is-healed
  ;; Its first step is a function, which never ends.
  (let [{:keys [chosen mended]} (nodes/run (package :restart-kv-without-pd) 14 false {})]
    (is (= [#{:kill-kv :start-kv} #{"killed kv"}] [chosen mended]))))
