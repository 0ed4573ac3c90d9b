(ns qnemesis.throughput
  "Measures unthrottled Jepsen with and without the adapter. Prints one line for
  each pair of runs: `throughput`, stock's ops per second, and the adapter's."
  (:require [jepsen.core :as jepsen]
            [qnemesis.dummy :as dummy]
            [qnemesis.harness :as harness]
            [qnemesis.jepsen :as qnemesis]))

(def ^:private seconds 10)

(defn- ops-per-second [side logging]
  (let [test (-> (dummy/test-map "throughput" seconds (repeat {:f :read}) (dummy/package {}))
                 (assoc :concurrency 6)
                 (cond-> (= "logged" logging) (dissoc :logging)
                         (= :adapter side)    (qnemesis/wrap-test harness/options))
                 jepsen/run!)
        ops  (count (:history test))]
    (when (= :adapter side)
      (let [report (:qnemesis (:results test))]
        (assert (= [ops true 0] ((juxt :ops :delivered? :fallback-ops) report)) (pr-str ops report))))
    (/ ops 2.0 seconds)))

(defn -main [logging pairs]
  ;; The first run warms the JVM up, and the sides take turns to go first.
  (ops-per-second :adapter logging)
  (doseq [sides (take (Long/parseLong pairs) (cycle [[:stock :adapter] [:adapter :stock]]))]
    (let [rates (into {} (for [side sides] [side (ops-per-second side logging)]))]
      (binding [*out* *err*]
        (println "throughput" (:stock rates) (:adapter rates)))))
  (System/exit 0))
