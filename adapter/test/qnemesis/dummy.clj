(ns qnemesis.dummy
  "Parts of a real Jepsen test that needs no nodes."
  (:require [jepsen.checker :as checker]
            [jepsen.client :as client]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis.combined :as combined]
            [jepsen.net :as net]
            [jepsen.tests :as tests]))

(def db
  (reify
    db/DB (setup! [_ _ _]) (teardown! [_ _ _])
    db/Process (start! [_ _ _] :started) (kill! [_ _ _] :killed)
    db/Pause (pause! [_ _ _] :paused) (resume! [_ _ _] :resumed)))

(defn package
  "Partitions, kills and pauses, as jepsen.nemesis.combined makes them."
  [options]
  (let [options (merge {:db db, :faults #{:partition :kill :pause}} options)]
    (combined/compose-packages [(combined/partition-package options) (combined/db-package options)])))

(defn test-map
  "A test that runs `work` and a package's faults for some seconds, and then heals."
  [name seconds work package]
  (merge tests/noop-test
         {:name        name
          :nodes       ["n1" "n2" "n3"]
          :concurrency 3
          :ssh         {:dummy? true}
          :net         net/noop
          :db          db
          :client      client/noop
          :nemesis     (:nemesis package)
          :checker     (checker/unbridled-optimism)
          :logging     {:overrides {"jepsen.util" :warn, "jepsen.print" :warn}}
          :generator   (gen/phases (->> work
                                        (gen/nemesis (:generator package))
                                        (gen/time-limit seconds))
                                   (gen/nemesis (:final-generator package)))}))
