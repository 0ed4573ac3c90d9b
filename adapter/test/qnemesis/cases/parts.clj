(ns qnemesis.cases.parts
  "Parts for whole Jepsen tests of toy systems, each of which shows one way for a verdict to be untrue."
  (:require [jepsen.client :as client]
            [jepsen.control :as c]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [jepsen.nemesis.combined :as combined]
            [qnemesis.dummy :as dummy]
            [qnemesis.harness :as harness]
            [qnemesis.jepsen :as qnemesis]))

(defn client-that
  "A client whose ops succeed when (succeeds? node op), which may run commands on that node."
  ([succeeds?] (client-that succeeds? nil))
  ([succeeds? node]
   (reify client/Client
     (open! [_ _ node] (client-that succeeds? node))
     (setup! [_ _])
     (invoke! [_ test op]
       (c/with-session node (get (:sessions test) node)
         (assoc op :type (if (succeeds? node op) :ok :fail))))
     (teardown! [_ _])
     (close! [_ _]))))

(defn nemesis-that
  "A nemesis that completes each op of `fs` with (invoke op)."
  [fs invoke]
  (reify
    nemesis/Nemesis
    (setup! [this _] this)
    (invoke! [_ _ op] (invoke op))
    (teardown! [_ _])
    nemesis/Reflection
    (fs [_] (set fs))))

(defn killable-db [kill! start!]
  (reify
    db/DB (setup! [_ _ _]) (teardown! [_ _ _])
    db/Process (kill! [_ _ node] (kill! node)) (start! [_ _ node] (start! node))))

(defn kills [db]
  (combined/db-package {:db db, :faults #{:kill}, :interval 1}))

(defn partitions []
  (combined/partition-package {:db db/noop, :faults #{:partition}}))

(defn clocks
  "Jepsen's clock package, with a nemesis that leaves the machine's clock alone."
  [options]
  (let [package (combined/clock-package (merge {:db db/noop, :faults #{:clock}} options))]
    (update package :nemesis #(nemesis-that (nemesis/fs %) identity))))

(defn ops [& fs]
  (for [f fs] {:type :info, :f f}))

(def reads (gen/stagger 1/50 (repeat {:f :read})))

(defn toy-test
  "Runs :work beside the :package's faults for some :seconds, heals, and runs :final-work. Other keys are the test's own."
  [{:keys [package seconds work final-work] :or {package combined/noop, seconds 6, work reads} :as test}]
  (-> (dummy/test-map "case" seconds work package)
      (update :generator #(cond-> % final-work (gen/phases (gen/clients final-work))))
      (merge {:nodes ["n1" "n2" "n3" "n4" "n5"], :concurrency 5, :plot {:nemeses (:perf package)}}
             (dissoc test :package :seconds :work :final-work))))

(defn in-lab
  "Puts a test on the one host of `qnemesis lab`."
  [test]
  (assoc test
         :nodes ["n1"]
         :concurrency 1
         :ssh {:username "root", :strict-host-key-checking false, :private-key-path (System/getenv "QNEMESIS_LAB_KEY")}))

(defn options
  "The adapter's options for a run in a campaign of its own."
  [overrides]
  (merge harness/options {:name (str (java.util.UUID/randomUUID))} overrides))

(defn outcome
  "The adapter's entry in a finished test's results, with the :history, the nemesis's :invoked and
  :completed ops, and the server's :document."
  [{:keys [history results]}]
  (let [entry   (:qnemesis results)
        nemesis (filter #(= :nemesis (:process %)) history)]
    (assoc entry
           :history history
           :invoked (take-nth 2 nemesis)
           :completed (take-nth 2 (rest nemesis))
           :document (some-> (:run entry) harness/document))))

(defn run
  ([test] (run test {}))
  ([test overrides] (outcome (jepsen/run! (qnemesis/wrap-test test (options overrides))))))

(defn warns? [outcome pattern]
  (some #(re-find pattern %) (:warnings outcome)))
