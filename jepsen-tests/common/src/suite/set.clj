(ns suite.set
  "Adds numbers to a set, and reads it through every node once the cluster has healed,
  since a write can be lost by a single member."
  (:require [jepsen.checker :as checker]
            [jepsen.generator :as gen]
            [jepsen.history :as history]
            [suite.client :as client]
            [suite.failure :as failure]))

(def ^:private final-read-seconds 90)

(defn- apply-op! [connection _test op]
  (case (:f op)
    :add  (do (client/add! connection (:value op))
              (assoc op :type :ok))
    :read (assoc op :type :ok, :value (vec (sort (failure/without-effect (client/elements connection)))))))

(defn through-every-node
  "A generator that repeats an op through each node, until it succeeds there or time is up."
  [op]
  (let [until-answered (fn [node] (gen/until-ok (gen/delay 1 (gen/repeat (assoc op :through node)))))]
    (reify gen/Generator
      (op [_ test context]
        (gen/op (gen/time-limit final-read-seconds (apply gen/any (map until-answered (:nodes test)))) test context))
      (update [this _ _ _] this))))

(def every-node-checker
  "Jepsen's set checker, on each node's last read. A node that never answered is :unknown."
  (reify checker/Checker
    (check [_ test history options]
      (let [seen-by (fn [node] (history/filter #(= node (:through % node)) history))
            results (into (sorted-map)
                          (for [node (:nodes test)]
                            [node (checker/check (checker/set) test (seen-by node) options)]))]
        {:valid?  (checker/merge-valid (map :valid? (vals results)))
         :results results}))))

(defn workload [connect]
  {:client          (client/client connect apply-op!)
   :generator       (map (fn [n] {:f :add, :value n}) (range))
   :final-generator (through-every-node {:f :read})
   :checker         every-node-checker})
