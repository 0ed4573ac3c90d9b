(defproject qnemesis/mongodb-suite "0.1.0"
  :description "Jepsen tests for MongoDB, with faults chosen by qnemesis."
  :dependencies [[org.clojure/clojure "1.12.5"]
                 [jepsen "0.3.13"]
                 [org.mongodb/bson "3.6.3"]]
  :source-paths ["src" "../common/src" "../../adapter/src"]
  :jvm-opts ["-Djava.awt.headless=true"]
  :main suite.mongodb)
