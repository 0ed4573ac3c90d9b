(ns qnemesis.shape-test
  (:require [clojure.test :refer [deftest is use-fixtures]]
            [qnemesis.shape :as shape]
            [qnemesis.toy :as toy]))

(use-fixtures :once toy/fixture)

(def ^:private faults (toy/->Mix [{:f :a} {:f :b}]))
(def ^:private heal (toy/nemesis {:f :heal}))
(def ^:private work (toy/clients (repeat {:f :read})))

(defn- take-over [g]
  (shape/take-over #(hash-map :taken %) g))

(deftest only-the-faults-under-the-time-limit-are-taken-over
  (doseq [test [#(toy/phases (toy/->TimeLimit (toy/->Any [work (toy/nemesis %)])) heal)
                #(toy/phases (toy/->TimeLimit (toy/nemesis (toy/phases (toy/sleep 5) %))) heal)
                #(toy/->Any [work (toy/nemesis (toy/phases (toy/->TimeLimit %) {:f :heal}))])]]
    (is (= {:generator (test {:taken faults}), :replaced 1, :certain? true}
           (take-over (test faults))))))

(deftest a-test-without-faults-is-told-from-one-that-hides-them
  (let [outcome (comp (juxt :replaced :certain?) take-over)]
    (is (= [0 true] (outcome (toy/phases (toy/->TimeLimit work) heal))))
    (is (= [0 false] (outcome (toy/->TimeLimit (delay (toy/nemesis faults))))))
    (is (= [0 false] (outcome (toy/->Any [work (toy/nemesis faults)]))))
    (is (= [0 false] (outcome (toy/->Any [(toy/->TimeLimit work) (toy/nemesis (cycle [{:f :a}]))]))))))

(deftest splitting-shares-out-the-delays
  (is (= [{:gen (toy/stagger 20 {:f :a}), :deaf? true}
          {:gen (toy/stagger 20 {:f :b}), :deaf? true}
          {:gen [{:f :c} {:f :d}]}]
         (shape/split (toy/->Any [(toy/stagger 10 faults) nil [{:f :c} {:f :d}]])))))

(deftest a-package-whose-ops-are-rewritten-is-not-recognised
  (is (= :kill (shape/effect (toy/stagger 1 (toy/kills [:one])))))
  (is (nil? (shape/effect (toy/->Map #(assoc % :value :all) (toy/kills [:one]))))))

(defn- main [nemesis] (toy/->TimeLimit (toy/->Any [(toy/nemesis nemesis) work])))
(def ^:private timed-heal (toy/nemesis (toy/->TimeLimit (repeat {:f :grow}))))

(deftest healing-and-opening-ops-stay-in-place
  (doseq [test [#(toy/phases (main %) timed-heal work)
                #(toy/->TimeLimit (toy/phases (main %) heal work))
                #(main (toy/phases (toy/sleep 5) {:f :stable} % {:f :heal}))
                #(toy/phases heal (main (toy/nemesis %)))]]
    (is (= {:generator (test {:taken faults}), :replaced 1, :certain? true}
           (take-over (test faults))))))

(deftest healing-is-never-mistaken-for-the-faults
  (doseq [g [(toy/phases (delay (main faults)) timed-heal)
             (toy/phases (delay (main faults)) (main {:f :heal}))
             (toy/phases (toy/->TimeLimit work) timed-heal)
             (toy/->Any [(toy/->TimeLimit work) (toy/nemesis [{:f :start} {:f :stop}])])]]
    (is (= {:generator g, :replaced 0, :certain? false} (take-over g)))))
