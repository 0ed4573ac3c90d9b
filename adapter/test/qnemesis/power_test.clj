(ns qnemesis.power-test
  "The power-loss package outside a lab. qnemesis.cases.power-test has it in one."
  (:require [clojure.test :refer [deftest is]]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [jepsen.nemesis.combined :as combined]
            [qnemesis.chooser :as chooser]
            [qnemesis.dummy :as dummy]
            [qnemesis.jepsen.generator :as generator]
            [qnemesis.jepsen.power :as power]))

(defn- package [faults]
  (let [options {:db dummy/db, :faults faults, :power-loss {:targets [:one :all]}}]
    (combined/compose-packages [(combined/db-package options) (power/package options)])))

(defn- test-of [package]
  {:nodes ["n1" "n2" "n3"], :concurrency 3, :nemesis (:nemesis package)})

(defn- discover [package]
  (generator/discover package (test-of package)))

(deftest it-is-in-the-catalogue-only-when-asked-for
  (is (= [{:f :power-loss, :effect :kill, :values [:all :one], :undo {:f :start, :value :all}}]
         (chooser/faults (discover (package #{:power-loss})))))
  (is (= [:kill] (map :f (chooser/faults (discover (package #{:kill})))))))

(deftest one-start-lets-both-faults-run-again
  (let [package (package #{:kill :power-loss})
        world   (#'generator/nemesis-world (test-of package) (gen/context (test-of package)))
        run     (fn [c [id f]]
                  (let [c  (chooser/propose c world {:op {:f f, :value :all, :decision id}} false)
                        op (:op (:proposal c))]
                    (is (= f (:f op)))
                    (reduce #(chooser/observe %1 world op %2) c [false true])))
        played  (reduce run (discover package) (map-indexed vector [:kill :power-loss :start :power-loss :kill :start]))]
    (is (not (chooser/owes? played)))))

(deftest what-it-lacks-is-named
  (is (thrown-with-msg? Exception #"qnemesis lab -- COMMAND" (power/db dummy/db ["/data"])))
  (is (thrown-with-msg? Exception #"qnemesis lab -- COMMAND" (nemesis/setup! (:nemesis (package #{:power-loss})) {:nodes ["n1"]})))
  (is (thrown-with-msg? Exception #"expected the data folders" (power/db dummy/db "/data")))
  (is (thrown-with-msg? Exception #"can be killed" (power/package {:db db/noop, :faults #{:power-loss}}))))
