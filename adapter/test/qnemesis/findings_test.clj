(ns qnemesis.findings-test
  "What real Jepsen's results say of findings, and schedules played with no server."
  (:require [clojure.string :as str]
            [clojure.test :refer [deftest is]]
            [jepsen.checker :as checker]
            [jepsen.client :as client]
            [jepsen.core :as jepsen]
            [jepsen.generator :as gen]
            [jepsen.store :as store]
            [knossos.model :as model]
            [qnemesis.dummy :as dummy]
            [qnemesis.harness :as harness]
            [qnemesis.jepsen :as qnemesis]
            [qnemesis.schedule-test :refer [file-of]]))

(defn- answering
  "A client whose nth op completes with (f n)."
  [f]
  (let [n (atom 0)]
    (reify client/Client
      (open! [this _ _] this)
      (setup! [_ _])
      (invoke! [_ _ op] (merge op (f (swap! n inc))))
      (teardown! [_ _])
      (close! [_ _]))))

(defn- run [seconds faults overrides options]
  (-> (dummy/test-map "findings" seconds (gen/stagger 1/50 (repeat {:f :read})) (dummy/package {:faults faults}))
      (merge overrides)
      (qnemesis/wrap-test (merge harness/options options))
      jepsen/run!))

(deftest a-checker's-finding-has-its-op's-time-and-the-store-has-the-report
  (let [test      (run 1 #{} {:client  (answering #(hash-map :type :ok, :value (if (= 3 %) 1 0)))
                              :checker (checker/linearizable {:model (model/register 0)})} {})
        entry     (:qnemesis (:results test))
        [finding] (:findings entry)]
    (is (= (:time (first (filter #(= 1 (:value %)) (:history test)))) (:time finding)))
    (is (= (.getCanonicalPath ^java.io.File (store/path test)) (:store finding)))
    (is (str/includes? (slurp (store/path test "qnemesis.html")) (:run entry)))))

(deftest an-outage-changes-the-verdict-only-if-asked
  (doseq [strict? [false true]]
    (let [{:keys [valid? qnemesis]} (:results (run 2 #{} {:client (answering #(hash-map :type (if (< % 5) :ok :fail)))}
                                                   {:recovery-limit 0.1, :strict? strict?}))]
      (is (= [(not strict?) :fail ["unavailable"]] [valid? (:verdict qnemesis) (map :kind (:findings qnemesis))])))))

(deftest a-run-in-which-nothing-succeeds-is-no-pass
  (doseq [options [{} {:schedule (file-of "{:ops []}")}]]
    (let [{:keys [valid? qnemesis]} (:results (run 1 #{} {:client (answering (constantly {:type :fail}))}
                                                   (assoc options :strict? true)))]
      (is (= [:unknown :inconclusive] [valid? (:verdict qnemesis)]))
      (is (some #(re-find #"only 0 of" %) (:warnings qnemesis))))))

(deftest a-schedule-plays-with-no-server
  (let [file (file-of "{:until 0.3 :ops [{:at 0.1 :f :kill :value [\"n2\"]} {:at 0.2 :f :pause :value :all}]}")
        test (run 3 #{:kill :pause} {} {:schedule file, :url (harness/unused-url)})]
    (is (= [[:kill ["n2"]] [:pause :all] [:start :all] [:resume :all]]
           (->> (:history test) (filter :decision) (take-nth 2) (map (juxt :f :value)))))
    (is (= {:schedule (str file), :verdict :pass, :warnings []} (:qnemesis (:results test))))
    (is (thrown-with-msg? Exception #"line 1: op 2: the test's catalogue" (run 1 #{:kill} {} {:schedule file})))))
