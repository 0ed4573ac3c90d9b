(ns qnemesis.grounds-test
  (:require [clojure.edn :as edn]
            [clojure.java.io :as io]
            [clojure.test :refer [deftest is]]
            [qnemesis.harness :as harness]
            [qnemesis.link :as link]
            [qnemesis.results :as results])
  (:import (java.time Instant)))

(defn- finding
  "What the real server makes of a verdict."
  [verdict]
  (let [link (link/open! (harness/settings {:strategy :jepsen})
                         {:name "grounds", :nodes ["n1" "n2" "n3"], :concurrency 3, :faults []}
                         (constantly nil))]
    (first (:findings (link/finish! link verdict)))))

(deftest each-checker-is-explained-as-analyze-does
  (let [cases (edn/read-string (slurp (io/resource "qnemesis/grounds_cases.edn")))]
    (is (seq cases))
    (doseq [{:keys [history results explanation]} cases
            :let [history (map #(zipmap [:process :type :f :value :time] %) history)]]
      (is (= [:explanation explanation] (first (finding (results/verdict results nil history))))))))

(deftest a-finding-has-the-lines-of-its-moment
  (let [logs  {:folder "moment", :nodes ["n1" "n2"], :began (Instant/parse "2026-01-01T12:00:00Z"), :length 60000000000}
        found (fn [& texts]
                (doseq [[node text] (map vector ["n1" "n2"] texts)]
                  (spit (doto (io/file "moment" node "db.log") io/make-parents) text))
                (-> (results/verdict {:valid? false, :op {:type :ok, :f :read, :process 0, :time 30000000000}} logs [])
                    (results/with-logs logs nil)
                    finding))]
    (is (= [["n2" 29500000000 "2026/01/01 12:00:29,5Z b"] ["n1" 30250000000 "2026-01-01T12:00:30.25Z c"]]
           (map (juxt :node :time :text)
                (:logs (found "2026-01-01T12:00:10Z a\n2026-01-01T12:00:30.25Z c\n  a dump" "2026/01/01 12:00:29,5Z b\n2026-01-01 12:00:30Z Jepsen starting PASSWORD=swordfish db\n2026-01-01T12:00:50Z d")))))))
