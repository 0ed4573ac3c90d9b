(ns suite.set-test
  (:require [clojure.test :refer [deftest is]]
            [jepsen.checker :as checker]
            [jepsen.history :as history]
            [suite.set :as set]))

(defn- results
  "Checks a history in which 1 and 2 were added, and then each node gave its elements."
  [reads]
  (let [done (concat (for [n [1 2]] {:f :add, :value n})
                     (for [[node elements] reads] {:f :read, :through node, :value elements}))
        ops  (for [op done, type [:invoke :ok]] (assoc op :process 0, :type type, :time 0))]
    (checker/check set/every-node-checker {:nodes ["n1" "n2"]} (history/history ops) {})))

(deftest every-node-must-have-every-add
  (is (true? (:valid? (results [["n1" [1 2]] ["n2" [1 2]]]))))
  (doseq [reads [[["n1" [1]] ["n2" [1 2]]] [["n2" [1 2]] ["n1" [1]]] [["n1" [1]]]]
          :let  [result (results reads)]]
    (is (false? (:valid? result)))
    (is (= "#{2}" (get-in result [:results "n1" :lost])))))

(deftest a-silent-node-is-no-pass
  (is (= :unknown (:valid? (results [["n1" [1 2]]])))))
