(defproject qnemesis/adapter "0.1.0"
  :description "Lets a stock Jepsen test take its faults from a qnemesis server."
  ;; The test that uses the adapter brings Clojure and Jepsen, in its own versions.
  :dependencies []
  :profiles {:dev {:dependencies [[jepsen "0.3.13"]]
                   :jvm-opts ["-Djava.awt.headless=true"]}})
