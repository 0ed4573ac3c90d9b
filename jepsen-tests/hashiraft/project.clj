(defproject qnemesis/hashiraft-suite "0.1.0"
  :description "A Jepsen test for a small store on hashicorp/raft, with faults chosen by qnemesis."
  :dependencies [[org.clojure/clojure "1.12.5"]
                 [org.clojure/data.json "2.4.0"]
                 [jepsen "0.3.13"]]
  :source-paths ["src" "../common/src" "../../adapter/src"]
  :jvm-opts ["-Djava.awt.headless=true"]
  :main suite.hashiraft)
