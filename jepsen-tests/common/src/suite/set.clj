(ns suite.set
  "Adds numbers to a set, and reads it once the cluster has healed. Without a
  successful read, Jepsen's checker says :unknown."
  (:require [jepsen.checker :as checker]
            [jepsen.generator :as gen]
            [suite.client :as client]
            [suite.failure :as failure]))

(def ^:private final-read-seconds 90)

(defn- apply-op! [connection _test op]
  (case (:f op)
    :add  (do (client/add! connection (:value op))
              (assoc op :type :ok))
    :read (assoc op :type :ok, :value (vec (sort (failure/without-effect (client/elements connection)))))))

(defn workload [connect]
  {:client          (client/client connect apply-op!)
   :generator       (map (fn [n] {:f :add, :value n}) (range))
   :final-generator (->> (gen/repeat {:f :read})
                         (gen/delay 1)
                         gen/until-ok
                         (gen/time-limit final-read-seconds))
   :checker         (checker/set)})
