(ns qnemesis.launch-test
  "The launcher, on whole runs of an unedited suite against the real server."
  (:require [clojure.test :refer [deftest is]]
            [clojure.tools.cli :refer [parse-opts]]
            [jepsen.checker :as checker]
            [jepsen.cli :as cli]
            [jepsen.core :as jepsen]
            [jepsen.nemesis.combined :as combined]
            [qnemesis.config :as config]
            [qnemesis.examples.suite :as suite]
            [qnemesis.harness :as harness]
            [qnemesis.jepsen :as qnemesis]
            [qnemesis.launch :as launch]))

(defn- run-command!
  "As jepsen.cli/run!, which would end the JVM."
  [commands [command & args]]
  (let [{:keys [run opt-spec]} (commands command)]
    (run (parse-opts args opt-spec))))

(defn- outcome
  "Calls a main, and returns the :test that it ran, its :exit status and what it :said."
  [main & args]
  (let [result (atom {})
        said   (java.io.StringWriter.)
        run!   jepsen/run!]
    ;; Redefining a var as itself undoes the launcher's hook on it afterwards.
    (with-redefs [jepsen/run!               #(:test (swap! result assoc :test (run! %)))
                  checker/perf              checker/perf
                  combined/compose-packages combined/compose-packages
                  config/defaults           (harness/settings {})
                  cli/run!                  run-command!
                  cli/test-all-exit!        identity
                  launch/exit!              #(throw (Error. (str (:exit (swap! result assoc :exit %)))))]
      (try (binding [*err* said] (apply main args))
           (catch Error e (when-not (:exit @result) (throw e)))))
    (assoc @result :said (str said))))

(defn- launch! [command shape seconds]
  (outcome launch/-main "qnemesis.examples.suite" command "--shape" shape "--time-limit" (str seconds)))

(defn- nemesis-ops [test]
  (filter #(= :nemesis (:process %)) (:history test)))

(defn- check-run
  "Checks what every launched run must keep, and returns the ops that the server chose."
  [test seconds faults]
  (let [ops               (take-nth 2 (nemesis-ops test))
        [decided healing] (split-with :decision ops)
        document          (harness/document (:run (:qnemesis (:results test))))
        final-reads       (filter #(= :final-read (:f %)) (:history test))]
    (is (true? (:valid? document)))
    (is (= (count (:history test)) (:ops document)))
    (is (seq decided))
    (is (< (- (:time (last decided)) (:time (first (:history test)))) (* 1e9 seconds)))
    (is (and (seq healing) (not-any? (comp faults :f) healing)))
    (is (= (count (filter (comp faults :f) ops)) (:faults document)))
    (is (= 6 (count final-reads)))
    (is (< (:time (last (nemesis-ops test))) (:time (first final-reads))))
    decided))

(deftest a-tutorial's-nemesis-is-taken-over
  (let [fs (map :f (check-run (:test (launch! "test" "tutorial" 14)) 14 #{:start}))]
    (is (= fs (take (count fs) (cycle [:start :stop]))))))

(deftest membership-changes-stay-legal-under-test-all
  (let [test    (:test (launch! "test-all" "membership" 30))
        decided (check-run test 30 #{:evict :start-partition})
        changes (filter #(contains? % :legal?) (nemesis-ops test))]
    (is (some #(= :evict (:f %)) decided))
    (is (every? :legal? changes))
    (is (= :readmit (:f (last changes))))))

(deftest a-hidden-nemesis-stops-the-test-before-it-starts
  (doseq [command ["test" "test-all"]]
    (let [{:keys [test exit said]} (launch! command "hidden" 1)]
      (is (= [nil 254] [test exit]))
      (is (re-find #"(?s)\"hidden\" was not started.*qnemesis.jepsen/wrap-package" said)))))

(deftest the-line-that-it-shows-works-with-or-without-the-launcher
  (let [package @#'suite/tutorial
        build   suite/test-map]
    (with-redefs [suite/test-map #(with-redefs [suite/tutorial (qnemesis/wrap-package package)] (build %))]
      (doseq [run [#(launch! "test" "hidden" 1)
                   #(outcome suite/-main "test" "--shape" "hidden" "--time-limit" "1")]]
        (is (-> (run) :test :results :qnemesis :delivered?))))))

(deftest bad-arguments-are-named
  (doseq [[args text] {[]                               #"^Usage"
                       ["--help"]                       #"^Usage"
                       ["test"]                         #"no namespace test on the classpath"
                       ["qnemesis.examples.suite/nope"] #"no function qnemesis.examples.suite/nope"}]
    (let [{:keys [exit said]} (apply outcome launch/-main args)]
      (is (= 254 exit))
      (is (re-find text said)))))

(deftest direct-linking-is-refused
  (binding [*compiler-options* {:direct-linking true}]
    (is (re-find #"direct linking" (:said (launch! "test" "tutorial" 1))))))
