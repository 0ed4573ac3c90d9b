(ns qnemesis.cases.power-test
  "Power loss in a lab, for a database that is no more than a file of lines and an idle process."
  (:require [clojure.string :as str]
            [clojure.test :refer [deftest is]]
            [jepsen.client :as client]
            [jepsen.control :as c]
            [jepsen.control.util :as cu]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis.combined :as combined]
            [qnemesis.cases.parts :as parts]
            [qnemesis.jepsen.power :as power]))

(def ^:private folder "/var/lib/lines/data")

(def ^:private lines-db
  (reify
    db/DB
    (setup! [this test node]
      (c/exec :mkdir :-p folder c/&& :echo "setup" :> (str folder "/lines"))
      (db/start! this test node))
    (teardown! [_ _ _] (c/exec :rm :-rf "/var/lib/lines"))
    db/Process
    (start! [_ _ _] (cu/start-daemon! {:chdir folder, :logfile "/tmp/lines.log", :pidfile "/run/lines.pid"} "/usr/bin/sleep" 600))
    ;; This fails when the lab has left nothing to kill.
    (kill! [_ _ _] (c/exec :start-stop-daemon :--stop :--signal :KILL :--pidfile "/run/lines.pid"))))

(def ^:private shell-client
  (reify client/Client
    (open! [this _ _] this)
    (setup! [_ _])
    (invoke! [_ test op]
      (assoc op :type :ok :value (get (c/on-nodes test (fn [_ _] (c/cd folder (c/exec :sh :-c (:value op))))) "n1")))
    (teardown! [_ _])
    (close! [_ _])))

(defn- completions
  "The values with which a test's ops complete. A string is a client's command, and a keyword a nemesis op."
  [db & steps]
  (let [options {:db lines-db, :faults #{:power-loss}}
        op      #(if (string? %) (gen/clients {:f :run, :value %}) (gen/nemesis {:type :info, :f %, :value :all}))]
    (->> {:package   (combined/compose-packages [(combined/db-package options) (power/package options)])
          :db        db
          :client    shell-client
          :generator (apply gen/phases (map op steps))}
         parts/toy-test parts/in-lab jepsen/run! :history rest (take-nth 2) (map :value))))

(deftest only-what-was-set-up-or-synced-survives
  (let [[loss start lines _ _ _ more-lines]
        (rest (completions (power/db lines-db [folder])
                           "echo lost >>lines" :power-loss :start "cat lines"
                           "echo synced >>lines; sync lines; echo lost >>lines" :power-loss :start "cat lines"))]
    (is (= [{"n1" :powered-off} {"n1" :started}] [loss start]))
    (is (= [["setup"] ["setup" "synced"]] (map str/split-lines [lines more-lines])))))

(deftest the-wrong-folder-makes-it-no-fault
  (is (= [{"n1" :no-data} {"n1" :started}] (completions (power/db lines-db ["/var/lib/elsewhere"]) :power-loss :start))))

(deftest a-db-without-disks-is-refused
  (is (thrown-with-msg? Exception #"n1 has no disk. Wrap the test's :db" (completions lines-db :power-loss))))
