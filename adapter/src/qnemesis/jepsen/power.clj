(ns qnemesis.jepsen.power
  "Power loss, for a test that runs in `qnemesis lab`. A kill loses nothing that a
  process has written. This loses what it hasn't synced, and so tests its use of fsync.

    {:db      (power/db my-db [\"/var/lib/my-db\"])
     :nemesis (:nemesis (combined/compose-packages [(combined/db-package opts) (power/package opts)]))}

  It works with or without a qnemesis server."
  (:require [clojure.string :as str]
            [clojure.tools.logging :as log]
            [jepsen.control :as c]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [jepsen.nemesis.combined :as combined]
            [qnemesis.chooser :as chooser]
            [qnemesis.http :as http]
            [qnemesis.wire :as wire])
  (:import (clojure.lang ExceptionInfo)))

(set! *warn-on-reflection* true)

(defn- fail! [& text]
  (throw (ex-info (apply str "qnemesis: power loss: " text) {:type :qnemesis/power-failed})))

(defn- lab-url []
  (or (not-empty (System/getenv "QNEMESIS_LAB_POWER"))
      (fail! "it needs the disks of a lab, and this test isn't in one. Run it as `qnemesis lab -- COMMAND`")))

(defn- ask-lab! [action nodes & [folders]]
  (let [lab {:url (lab-url)}]
    (try (http/post! lab (str "/" (name action))
                     (wire/edn {:hosts (mapv chooser/node-name nodes), :folders (vec folders)}))
         (catch ExceptionInfo e
           (fail! (str/replace-first (ex-message e) #"^HTTP \d+: " ""))))))

(defn- warn-of-logs-on-disk [inner test node folders]
  (doseq [file   (when (satisfies? db/LogFiles inner) (db/log-files inner test node))
          :let   [path (str (if (map-entry? file) (key file) file))]
          folder folders
          :when  (str/starts-with? path (str/replace-first folder #"/*$" "/"))]
    (log/warn "qnemesis:" path "is in a data folder, so a power loss will cut it short, and kill an agent that follows it")))

(defn db
  "Wraps a DB, for the test's :db, so that on each node its data `folders` are disks of their own. They
  are mounted before its setup, and gone before its teardown. Give nemesis packages the DB itself."
  [inner folders]
  (when-not (and (coll? folders) (seq folders) (every? string? folders))
    (fail! "expected the data folders, such as [\"/var/lib/db\"], not " (pr-str folders)))
  (lab-url)
  (reify
    db/DB
    (setup! [_ test node]
      (ask-lab! :add-disks [node] folders)
      (db/setup! inner test node)
      (warn-of-logs-on-disk inner test node folders))
    (teardown! [_ test node]
      (ask-lab! :remove-disks [node])
      (db/teardown! inner test node))

    db/Process
    (start! [_ test node] (db/start! inner test node))
    (kill! [_ test node] (db/kill! inner test node))

    db/Pause
    (pause! [_ test node] (db/pause! inner test node))
    (resume! [_ test node] (db/resume! inner test node))

    db/Primary
    (setup-primary! [_ test node] (when (satisfies? db/Primary inner) (db/setup-primary! inner test node)))
    (primaries [_ test] (when (satisfies? db/Primary inner) (db/primaries inner test)))

    db/LogFiles
    (log-files [_ test node] (when (satisfies? db/LogFiles inner) (db/log-files inner test node)))))

(defn- kill-the-rest!
  "A DB may have processes with no file open, and pid files to remove. Its commands may well find nothing left to kill."
  [db test node]
  (try (db/kill! db test node)
       (catch ExceptionInfo e
         (when-not (= :jepsen.control/nonzero-exit (:type (ex-data e)))
           (throw e)))))

(defn- cut! [db test nodes]
  (ask-lab! :kill nodes)
  (c/on-nodes test nodes (partial kill-the-rest! db))
  (let [in-use (set (:in-use (ask-lab! :cut nodes)))]
    (into (sorted-map) (for [node nodes]
                         [node (if (in-use (chooser/node-name node)) :powered-off :no-data)]))))

(defrecord Nemesis [db]
  nemesis/Reflection
  (fs [_] #{:power-loss})

  nemesis/Nemesis
  (setup! [this test]
    ;; What the test's setup wrote is not the database's to sync.
    (try (ask-lab! :sync (:nodes test))
         (catch ExceptionInfo e
           (throw (ex-info (str/replace (ex-message e) #"has no disk$" "has no disk. Wrap the test's :db in qnemesis.jepsen.power/db")
                           (ex-data e)))))
    this)
  (invoke! [_ test op]
    (assoc op :value (cut! db test (combined/db-nodes test db (:value op)))))
  (teardown! [_ _]))

(defn package
  "A nemesis package, which does nothing unless :power-loss is among the :faults. It takes the options of
  jepsen.nemesis.combined: :db, :faults, :interval, and :power-loss {:targets [node specs]}.

  Its ops are {:f :power-loss, :value nodes-or-spec} and {:f :start, :value :all}. Compose it with
  combined/db-package or combined/nemesis-package, which carry out :start even when :kill is off."
  [{:keys [db faults interval] :or {interval combined/default-interval} :as options}]
  (if-not (some #{:power-loss} faults)
    combined/noop
    (let [targets (vec (:targets (:power-loss options) (combined/node-specs db)))
          lose    (fn [_ _] {:type :info, :f :power-loss, :value (rand-nth targets)})
          start   {:type :info, :f :start, :value :all}]
      (when-not (satisfies? db/Process db)
        (fail! "the :db must be one that can be killed and started, through jepsen.db/Process"))
      {:nemesis         (->Nemesis db)
       :generator       (gen/stagger interval (gen/flip-flop lose (gen/repeat start)))
       :final-generator start
       :perf            #{{:name "power loss", :start #{:power-loss}, :stop #{:start}, :color "#C9A0E9"}}})))
