(ns qnemesis.results-test
  (:require [clojure.edn :as edn]
            [clojure.java.io :as io]
            [clojure.test :refer [are deftest is]]
            [qnemesis.results :as results])
  (:import (java.time Instant)))

(defn- op [time] {:type :ok, :time time})

(deftest the-verdict-points-at-the-earliest-failure
  (is (= {:valid? true} (results/verdict {:valid? true})))
  (is (= {:valid? :unknown} (results/verdict {})))
  (is (= {:valid?   false
          :summary  "the workload/linear checker rejected the history"
          :time     5
          :evidence "[:workload :results :y :linear] {:op {:type :ok, :time 5}}"
          :others   [{:summary "the stats checker rejected the history", :evidence "[:stats]"}]}
         (results/verdict {:valid?   false
                           :perf     {:valid? :unknown}
                           :stats    {:valid? false}
                           :workload {:valid?  false
                                      :results {:w {:valid? true}
                                                :x {:linear {:valid? false, :op (op 9)}}
                                                :y {:linear {:valid? false, :op (op 5)}}}}}))))

(deftest the-cases-shared-with-analyze
  (let [cases (edn/read-string (slurp (io/resource "qnemesis/results_cases.edn")))]
    (is (seq cases))
    (doseq [{:keys [results] :as expected} cases]
      (is (= (assoc (dissoc expected :results) :valid? (:valid? results))
             (let [{:keys [others] :as verdict} (results/verdict results)]
               (cond-> (dissoc verdict :evidence :time) others (assoc :others (map :summary others)))))
          (pr-str results)))))

(deftest maps-sorted-by-numbers-are-read
  (is (= "the linear checker rejected the history"
         (:summary (results/verdict {:valid? false, :results (sorted-map 1 {:valid? false, :linear {:valid? false}})}))))
  (is (= "the checker rejected the history: duplicated"
         (:summary (results/verdict {:valid? false, :duplicated (sorted-map 7 2), :op {:value (sorted-map 1 2)}})))))

(deftest stats-alone-is-inconclusive-and-stays-invalid
  (let [stats {:valid? false, :by-f {:cas {:valid? false}}}]
    (are [checked entry verdict] (= [verdict false] ((juxt (comp :verdict :qnemesis) :valid?) (results/with-entry checked entry true)))
      {:valid? false, :stats stats}                       {:verdict :inconclusive}         :inconclusive
      {:valid? false, :stats stats}                       {:verdict :pass}                 :inconclusive
      {:valid? false, :stats stats}                       {:verdict :fail, :findings [{}]} :fail
      {:valid? false, :stats stats, :set {:valid? false}} {:verdict :inconclusive}         :fail)))

(deftest a-failure-is-dated-by-the-op-that-completes-it
  (are [time part] (= time (:time (results/verdict (assoc part :valid? false))))
    7   {:op (op 7), :previous-ok (op 3), :configs [{:pending [(op 20)]}]}
    4   {:first-error {:type :wrong-total, :op (op 4)}, :last-error {:op (op 8)}}
    6   {:anomalies {:G1a [{:op (op 9), :writer (op 2)}], :G-single [{:cycle [(op 1) (op 6) (op 1)]}]}}
    nil {:lost [1 2], :op {:time "soon"}, :anomalies {:empty-transaction-graph true}}))

(deftest a-logged-crash-is-named-by-its-line-and-dated-by-the-next-timestamp
  (let [logs    {:folder "logged", :began (Instant/parse "2026-01-01T12:00:00Z"), :length 60000000000}
        verdict (fn [& texts]
                  (let [matches (for [[node text] (map vector ["n1" "n2"] texts)]
                                  (do (spit (doto (io/file "logged" node "db.log") io/make-parents) text)
                                      {:node node, :line (re-find #".*panic.*" text)}))]
                    ((juxt :crashed :summary :time)
                     (results/verdict {:valid? false, :crashes {:valid? false, :matches matches}} logs))))]
    (is (= ["n2" "panic: b" 7500000000]
           (verdict "panic: a\n2026-01-01T12:00:30Z up"
                    "2026-01-01T12:00:01Z up\npanic: b\n  main.go:1\n2026-01-01 13:00:07.5+01:00 up")))
    (is (= "the set checker rejected the history"
           (:summary (results/verdict {:valid? false, :crashes {:valid? false, :matches [{:node "n1", :line "panic: a"}]}
                                       :set    {:valid? false}} logs))))
    (are [text] (= ["n1" "panic: a" nil] (verdict text))
      "2026-01-01T12:00:01Z up\npanic: a"
      "panic: a\n2026-13-45T12:00:30Z up"
      "panic: a\n2026-01-01T11:59:00Z up"
      "panic: a\n9999-01-01T12:00:30Z up")))

(deftest one-crash-hides-no-other
  (let [logs    {:folder "several", :began (Instant/parse "2026-01-01T12:00:00Z"), :length 60000000000}
        lines   {"n1" ["12:00:01.0Z fatal: no log 1" "12:00:01.1Z fatal: exiting" "12:00:09.0Z fatal: no log 2" "12:00:20.0Z fatal: db+0x79a4"]
                 "n2" ["12:00:05.0Z fatal: no log 3" "12:00:30.0Z fatal: db+0x1200"]}
        matches (vec (for [[node texts] lines, text texts] {:node node, :line (str "2026-01-01T" text)}))]
    (doseq [[node own] (group-by :node matches)]
      (spit (doto (io/file "several" node "db.log") io/make-parents) (apply str (map #(str (:line %) "\n") own))))
    (let [verdict (results/verdict {:valid? false, :crashes {:valid? false, :matches matches}} logs)]
      (is (= [["n1" "no log 1"] ["n1" "db+0x79a4"] ["n2" "db+0x1200"] ["n2" "no log 1"] ["n1" "no log 1"]]
             (for [failure (cons verdict (:others verdict))]
               [(:crashed failure) (re-find #"(?<=fatal: ).*" (:summary failure))]))))))

(deftest a-crash-that-repeats-keeps-its-first-line
  (let [logs    {:folder "repeats", :began (Instant/parse "2026-01-01T12:00:00Z"), :length 60000000000}
        lines   ["Assertion `ok' failed." "2026-01-01T12:00:01.0Z crashed by signal 6"
                 "Assertion `ok' failed." "2026-01-01T12:00:05.0Z crashed by signal 6"]
        _       (spit (doto (io/file "repeats" "n1" "db.log") io/make-parents) (apply str (interleave lines (repeat "\n"))))
        verdict (results/verdict {:valid? false, :crashes {:valid? false, :matches (for [line lines] {:node "n1", :line line})}} logs)]
    (is (= [["Assertion `ok' failed." 1000000000] ["Assertion `ok' failed." 5000000000]]
           (map (juxt :summary :time) (cons verdict (:others verdict)))))))

(deftest only-a-strict-test-has-its-verdict-changed
  (are [valid? entry verdict strictly]
       (let [with #(results/with-entry {:valid? valid?} entry %)]
         (= [verdict valid? strictly] [(:verdict (:qnemesis (with false))) (:valid? (with nil)) (:valid? (with true))]))
    true     {:verdict :pass}                 :pass         true
    true     {:verdict :fail, :findings [{}]} :fail         false
    true     {:verdict :inconclusive}         :inconclusive :unknown
    true     {:delivered? false}              :inconclusive :unknown
    :unknown {:verdict :pass}                 :inconclusive :unknown
    false    {:verdict :pass}                 :fail         false))

(deftest a-history-with-almost-no-success-is-thin
  (let [history (fn [invoked ok] (concat (repeat invoked {:process 0, :type :invoke}) (repeat ok {:process 0, :type :ok})))]
    (is (results/thin-history []))
    (is (results/thin-history (history 21 1)))
    (is (nil? (results/thin-history (history 20 1))))))
