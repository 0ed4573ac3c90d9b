(ns qnemesis.player-test
  "The cases are those of the Go player, so the two can't drift apart."
  (:require [clojure.string :as str]
            [clojure.test :refer [deftest is testing use-fixtures]]
            [qnemesis.chooser :as chooser]
            [qnemesis.player :as player]
            [qnemesis.schedule :as schedule]
            [qnemesis.schedule-test :refer [file-of shared-cases]]
            [qnemesis.toy :as toy]))

(use-fixtures :once toy/fixture)

(defn- generator
  "The one that the file of cases describes."
  [tenths]
  (toy/->Any [(toy/kills [:one])
              (cycle [{:f :bump, :value 2} {:f :reset}])
              (fn [] (rand-nth [{:f :drain, :value "a"} {:f :drain, :value "b"} {:f :flush}]))
              (fn [] (if (< @tenths 120) :pending {:f :poke}))]))

(defn- play
  "Asks ten times a second while the nemesis is free. Returns the outcome, and the ops that :ran."
  [{:keys [schedule kill-takes lasts nodes], :or {kill-takes 0, lasts 60, nodes ["a" "b" "c"]}}]
  (let [tenths  (atom 0)
        world   #(assoc (toy/world 0) :now (* @tenths 100000000))
        file    (schedule/read-file (file-of (pr-str schedule)))
        chooser (chooser/chooser (generator tenths) nodes [] (world))
        ops     (schedule/checked-ops file (chooser/faults chooser) (map chooser/node-name nodes))]
    (loop [player (player/player ops (:until file)), chooser chooser, ran []]
      (if (<= (* 10 lasts) @tenths)
        (assoc (player/outcome player chooser) :ran ran)
        (let [[player chooser]         (player/propose player chooser (world))
              {:keys [f value] :as op} (:op (:proposal chooser))
              ran                      (cond-> ran op (conj [(quot @tenths 10) f value]))
              chooser                  (cond-> chooser op (chooser/observe (world) op false))
              _                        (when (= :kill f) (swap! tenths + (* 10 kill-takes)))
              chooser                  (cond-> chooser op (chooser/observe (world) op true))]
          (swap! tenths inc)
          (recur player chooser ran))))))

(deftest schedules-play-as-they-do-in-go
  (let [cases (shared-cases "played.edn")]
    (is (seq cases))
    (doseq [{:keys [name departures] :as expected} cases]
      (testing name
        (let [{:keys [ran missed warnings]} (play expected)
              ;; In Go, it is the replay's report that says so, from the count.
              departed (remove #(str/includes? % "the test ended before") warnings)]
          (is (= (:ran expected) ran))
          (is (= (:missed expected 0) missed))
          (is (= (count departures) (count departed)) (pr-str departed))
          (is (every? true? (map str/includes? departed departures)) (pr-str departed)))))))

(deftest a-test-that-ends-too-soon-says-so
  (is (= ["the test ended before the schedule's last 1 faults"]
         (:warnings (play {:lasts 1, :schedule {:ops [{:at 2, :f :kill, :value :one}]}})))))

(deftest nodes-are-given-as-the-test-has-them
  (is (= [1 :kill [:n2]]
         (first (:ran (play {:nodes [:n1 :n2], :schedule {:ops [{:at 1, :f :kill, :value ["n2"]}]}}))))))
