(ns qnemesis.player-test
  (:require [clojure.test :refer [deftest is use-fixtures]]
            [qnemesis.chooser :as chooser]
            [qnemesis.player :as player]
            [qnemesis.toy :as toy]))

(use-fixtures :once toy/fixture)

(defn- play
  "Asks once a second. Returns the :ops that ran, as [second f value], and the outcome."
  [ops seconds]
  (let [faults (toy/->Any [(toy/kills [:one])
                           (cycle [{:f :bump, :value 2} {:f :reset}])
                           (fn [] (rand-nth [{:f :drain, :value "n1"} {:f :drain, :value "n2"} {:f :flush}]))])]
    (loop [now 0, player (player/player ops 20), c (chooser/chooser faults [:n1 :n2] [] (toy/world 0)), ran []]
      (if (= now seconds)
        (assoc (player/outcome player c) :ops ran)
        (let [[player c] (player/propose player c (toy/world now))]
          (if-let [op (:op (:proposal c))]
            (recur (inc now) player
                   (reduce #(chooser/observe %1 (toy/world now) op %2) c [false true])
                   (conj ran [now (:f op) (:value op)]))
            (recur (inc now) player c ran)))))))

(def ^:private kill-and-start
  [{:at 2, :f :kill, :value ["n2"]} {:at 5, :f :start, :value :all, :heals? true}])

(deftest ops-run-once-and-on-time
  (is (= {:ops [[2 :kill [:n2]] [5 :start :all]], :missed 0, :warnings []} (play kill-and-start 30))))

(deftest a-trigger-is-not-waited-for
  (let [{:keys [ops warnings]} (play (assoc-in kill-and-start [0 :on] {:kind "vote"}) 30)]
    (is (= [2 5] (map first ops)))
    (is (re-find #"didn't wait for vote" (first warnings)))))

(deftest an-offered-fault-takes-the-test's-value-and-is-healed
  (let [{:keys [ops warnings]} (play [{:at 1, :f :bump, :value 1, :offered? true}] 30)]
    (is (= [[1 :bump 2] [20 :reset nil]] ops))
    (is (re-find #"took the value" (first warnings)))))

(deftest an-offered-op-keeps-its-value-if-the-generator-can-give-it
  (let [ops (for [[at [f value]] (map-indexed vector (take 12 (cycle [[:drain "n2"] [:drain "n1"] [:flush nil]])))]
              {:at at, :f f, :value value, :offered? true})]
    (is (= {:ops (map (juxt :at :f :value) ops), :missed 0, :warnings []} (play ops 15)))))

(deftest healing-that-has-nothing-to-heal-holds-nothing-up
  (is (= (play kill-and-start 30)
         (play (cons {:at 1, :f :reset, :offered? true, :heals? true} kill-and-start) 30))))

(deftest faults-that-never-ran-are-counted
  (is (= 1 (:missed (play kill-and-start 2))))
  (is (= 0 (:missed (play kill-and-start 3))))
  (let [{:keys [ops missed]} (play (cons {:at 1, :f :gone, :offered? true} kill-and-start) 30)]
    (is (= [[7 10] 1] [(map first ops) missed]))))
