(ns qnemesis.jepsen-test
  "Whole runs of real Jepsen, on its dummy remote, against the real server."
  (:require [clojure.string :as str]
            [clojure.test :refer [deftest is]]
            [jepsen.checker :as checker]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [jepsen.nemesis.combined :as combined]
            [jepsen.store :as store]
            [qnemesis.dummy :as dummy]
            [qnemesis.harness :as harness]
            [qnemesis.jepsen :as qnemesis]))

(def ^:private reads (gen/stagger 1/5 (repeat {:f :read})))

(def ^:private custom-package
  {:generator (gen/stagger 10 (fn [] {:type :info, :f :compact, :value {:node (rand-nth ["n1" "n2"])}}))
   :nemesis   (nemesis/compose {#{:compact} nemesis/noop})
   :perf      #{}})

(defn- invocations [test]
  (take-nth 2 (filter #(= :nemesis (:process %)) (:history test))))

(defn- report [test] (:qnemesis (:results test)))

(defn- run-wrapped!
  "Runs a test, and checks that the server has its whole history and its verdict."
  [test]
  (let [test     (jepsen/run! test)
        document (harness/document (:run (report test)))]
    (is (= (count (:history test)) (:ops document)))
    (is (= (:valid? (:results test)) (:valid? document)))
    test))

(defn- wrap [test options]
  (qnemesis/wrap-test test (merge harness/options options)))

(deftest a-wrapped-test-runs-decisions-and-then-its-own-healing
  (let [test (-> (dummy/test-map "wrapped test" 12 reads
                                 (combined/compose-packages [(dummy/package {}) custom-package]))
                 (assoc :checker (reify checker/Checker (check [_ _ _ _] {:valid? false})))
                 (wrap {:seed 1})
                 run-wrapped!)
        [decided healing] (split-with :decision (invocations test))]
    (is (seq decided))
    (is (= [:stop-partition :resume :start] (map :f healing)))
    (is (= [] (:warnings (report test))))
    (doseq [^java.io.File file (file-seq (store/path test)) :when (.isFile file)]
      (is (not (str/includes? (slurp file) (:token harness/options))) file))))

(deftest a-wrapped-package-works-out-of-sight-and-after-the-clients-are-done
  (let [package (qnemesis/wrap-package {:nemesis   nemesis/noop
                                        :generator (cycle [(gen/sleep 60) {:type :info, :f :start}
                                                           (gen/sleep 60) {:type :info, :f :stop}])}
                                       harness/options)
        ops     (-> (dummy/test-map "wrapped package" 12 (gen/limit 5 reads) package)
                    (update :generator #(delay %))
                    run-wrapped!
                    invocations)]
    (is (seq ops))
    (is (every? :decision (butlast ops)))
    (is (= :stop (:f (last ops))))
    (is (= (map :f ops) (take (count ops) (cycle [:start :stop]))))))

(deftest the-baselines-run-the-test's-own-generator
  (doseq [options [{:strategy :jepsen} {:strategy :jepsen-matched, :fault-rate 60}]]
    (let [ops (-> (dummy/test-map "baseline" 2 reads (dummy/package {:interval 0.2}))
                  (wrap options)
                  run-wrapped!
                  invocations)]
      (is (< 3 (count ops)))
      (is (not-any? :decision ops)))))

(deftest a-lost-server-is-stood-in-for-and-caught-up
  (let [work (gen/phases (gen/limit 2 reads)
                         (gen/once #(do (harness/weather! :down) {:f :read}))
                         reads)
        test (-> (dummy/test-map "outage" 4 work (dummy/package {:interval 0.2}))
                 (assoc :checker (reify checker/Checker
                                   (check [_ _ _ _] (harness/weather! :up) {:valid? true})))
                 (wrap {:patience 0.3})
                 run-wrapped!)]
    (is (pos? (:fallback-ops (report test))))
    (is (= (:fallback-ops (report test)) (count (filter :fallback? (invocations test)))))
    (is (str/includes? (slurp (store/path test "jepsen.log")) "lost the server"))))

(deftest without-a-server-the-database-is-never-set-up
  (let [set-up? (atom false)
        test    (-> (dummy/test-map "no server" 1 reads (dummy/package {}))
                    (assoc :db (reify db/DB (setup! [_ _ _] (reset! set-up? true)) (teardown! [_ _ _])))
                    (wrap {:url (harness/unused-url)}))]
    (is (thrown-with-msg? Exception #"no server at" (jepsen/run! test)))
    (is (not @set-up?))))

(deftest a-crash-ends-the-run-as-unknown
  (let [test (-> (dummy/test-map "crash" 1 (fn [] (throw (ex-info "planted" {}))) (dummy/package {}))
                 (wrap {})
                 (assoc :start-time "crashed"))]
    (is (thrown? Exception (jepsen/run! test)))
    (let [[_ run] (re-find #"qnemesis: run (\S+)" (slurp (store/path test "jepsen.log")))]
      (is (= :unknown (:valid? (harness/document run)))))))
