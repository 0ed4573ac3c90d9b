(ns qnemesis.cases.agent-verdicts-test
  "Verdicts that rest on what an agent saw. These need a lab host."
  (:require [clojure.string :as str]
            [clojure.test :refer [deftest is]]
            [jepsen.checker :as checker]
            [jepsen.control :as c]
            [jepsen.control.util :as cu]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis.combined :as combined]
            [qnemesis.cases.logs-test :as logs]
            [qnemesis.cases.parts :as parts]))

(defn- start! []
  (cu/start-daemon! {:chdir "/opt", :logfile "/opt/toydb.log", :pidfile "/opt/toydb.pid"} "/opt/toydb" 3600))

(defn- end! [signal]
  (c/exec :sh :-c (str "[ ! -e /opt/toydb.pid ] || kill -" signal " $(cat /opt/toydb.pid); rm -f /opt/toydb.pid")))

(def ^:private unkillable
  "A real process, whose `kill!` does what a broken `grepkill!` does. Only the agent can tell."
  (reify
    db/DB
    (setup! [_ _ _] (c/exec :cp :-f "/bin/sleep" "/opt/toydb") (start!))
    (teardown! [_ _ _] (end! "KILL"))
    db/Process
    (kill! [_ _ _] "")
    (start! [_ _ _] (start!) "")))

(defn- run [test]
  (parts/run (parts/in-lab (parts/toy-test (assoc test :db unkillable))) {:agent {:process "toydb", :packets false}}))

(deftest a-kill-that-the-process-outlives-doesn't-count
  (let [outcome (run {:seconds    10
                      :package    (combined/db-package {:db unkillable, :faults #{:kill}, :kill {:targets [:all]}})
                      :final-work (gen/time-limit 3 parts/reads)})]
    (is (some #(= :kill (:f %)) (:completed outcome)))
    (is (= [:inconclusive 0] [(:verdict outcome) (:faults (:document outcome))]))
    (is (parts/warns? outcome #"kill"))))

(deftest a-refused-removal-excuses-no-exit
  (let [outcome (run {:package    {:nemesis   (parts/nemesis-that [:remove-node] #(assoc % :value :refused))
                                   :generator {:type :info, :f :remove-node, :value "n1"}}
                      :client     (parts/client-that #(or (= :read (:f %2)) (end! "TERM")))
                      :final-work [(gen/time-limit 5 parts/reads) {:f :exit} (gen/time-limit 5 parts/reads)]})]
    (is (= [:refused] (map :value (:completed outcome))))
    (is (= ["crash"] (map :kind (:findings outcome))))))

(deftest a-crash-has-one-signature-with-and-without-an-agent
  (let [lines      "2026-01-02 15:04:05.123 C | raft: tocommit(7) is out of range\npanic: tocommit(7) is out of range"
        test       #(parts/in-lab
                     (parts/toy-test {:seconds 4
                                      :work    [(gen/time-limit 1 parts/reads) {:f :crash} parts/reads]
                                      :client  (parts/client-that (fn [_ op] (or (= :read (:f op)) (c/exec :echo lines :>> "/opt/db.log"))))
                                      :checker (checker/log-file-pattern #"tocommit" "db.log")
                                      :db      (reify
                                                 db/DB (setup! [_ _ _] (c/exec :echo :> "/opt/db.log")) (teardown! [_ _ _])
                                                 db/LogFiles (log-files [_ _ _] ["/opt/db.log"]))}))
        signatures #(map :signature (:findings (:document (parts/run (test) %))))]
    (is (= ["crash: panic: tocommit(N) is out of range"] (signatures {}) (signatures {:agent {:packets false}})))))

(deftest a-binary-file-is-no-log-and-an-agent's-problems-are-warnings
  (let [{:keys [document warnings]} (parts/outcome (logs/run-with-mixed-logs))]
    (is (< (:event-kinds document) 20))
    (doseq [problem (mapcat (comp :problems :health) (:agents document))]
      (is (some #(str/includes? % problem) warnings)))))
