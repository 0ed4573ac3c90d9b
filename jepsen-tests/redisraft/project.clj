(defproject qnemesis/redisraft-suite "0.1.0"
  :description "Jepsen tests for your own build of RedisRaft, with faults chosen by qnemesis."
  :dependencies [[org.clojure/clojure "1.12.5"]
                 [jepsen "0.3.13"]]
  :source-paths ["src" "../common/src" "../../adapter/src"]
  :jvm-opts ["-Djava.awt.headless=true"]
  :main suite.redisraft)
