(ns suite.redisraft.db
  "Runs Redis with the user's RedisRaft on each node. A node with no data is in no
  cluster until it is told to join one, so any node may be started at any time."
  (:require [clojure.string :as str]
            [jepsen.control :as c]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [suite.daemon :as daemon]
            [suite.failure :as failure]
            [suite.membership :as membership]
            [suite.redisraft.api :as api]
            [suite.redisraft.module :as module]))

(def files {:dir "/var/tmp/jepsen-redisraft"})

(def module-link
  "One name for any build, so that the agent can probe it."
  (str (:dir files) "/redisraft.so"))

(def log-name "redis.log")

(def panic-message
  "The line after the banner of a panic, which says its cause, and has no pid or time before it."
  #"^(Log|Raft|Failed to|Invalid Raft) ")

(def crash-pattern
  (re-pattern (str panic-message "|Assertion .* failed|ASSERTION FAILED|crashed by signal|Unrecoverable error")))

(defn forgot-its-log?
  "Whether a node gave up on the second file of its log, and started as a member of no cluster."
  [lines]
  (some (fn [[line next-line]]
          (and (re-find #"Failed to read log file header, file=\S+\.1$" line) (str/includes? next-line "'uninitialized'")))
        (partition 2 1 lines)))

(def ^:private small-log-bytes 16000)

(defn- leader [module test]
  (or (first (api/leaders module (:nodes test)))
      (throw (failure/definite :no-leader))))

(defn- ask-to-join!
  "The node adds itself, under a new id, in the background."
  [module test node]
  (when (= "uninitialized" (:state (api/status module node)))
    (api/ask node "RAFT.CLUSTER" "JOIN" (api/address (leader module test)))))

(defn- check-voter [module node]
  (when-not (:voter? (api/status module node))
    (throw (failure/definite :not-a-voter-yet))))

(defn- form-cluster! [module {[founder & others] :nodes :as test}]
  (api/ask founder "RAFT.CLUSTER" "INIT")
  (doseq [node others]
    (failure/retry 60 #(do (ask-to-join! module test node) (check-voter module node)))))

(defn- await-answer [module test node]
  (failure/recover (fn [] (failure/retry 20 #(api/status module node)))
                   (fn [_]
                     (throw (IllegalStateException.
                             (str (:redis-server test) " didn't start with this module; --redis-server names another. Its log ends:\n"
                                  (str/trim (c/exec :tail :-n :5 (daemon/log-file files)))))))))

(defrecord DB [module]
  db/DB
  (setup! [this test node]
    (c/su (c/exec :mkdir :-p (:dir files))
          (c/exec :ln :-sf (:path module) module-link))
    (db/start! this test node)
    (await-answer module test node)
    (jepsen/synchronize test)
    (when (= node (first (:nodes test)))
      (form-cluster! module test)))
  (teardown! [_ _ _] (daemon/wipe! files))

  db/Kill
  (start! [_ test node]
    (daemon/start! (assoc files :binary (:redis-server test))
                   :--port api/port
                   :--protected-mode :no
                   :--dir (daemon/data-dir files)
                   ;; Only the module may write the snapshot. Early builds set dbfilename to do so.
                   :--save ""
                   :--enable-protected-configs :yes
                   :--loadmodule module-link
                   (module/settings module (api/address node) (when (:frequent-snapshots test) small-log-bytes))))
  (kill! [_ _ _] (daemon/kill! files))

  db/Pause
  (pause! [_ _ _] (daemon/pause! files))
  (resume! [_ _ _] (daemon/resume! files))

  db/Primary
  (setup-primary! [_ _ _])
  (primaries [_ test] (api/leaders module (:nodes test)))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file files) log-name})

  membership/Cluster
  (members [_ test] (api/committed-members module (leader module test)))
  (remove-member! [_ test id] (api/ask (leader module test) "RAFT.NODE" "REMOVE" id))
  (add-member! [this test node]
    (c/with-node test node (db/start! this test node))
    (ask-to-join! module test node))
  (erase! [_ _] (daemon/erase-data! files))
  (join! [this test node id]
    (db/start! this test node)
    (let [own (api/status module node)]
      (when (and (#{"up" "uninitialized"} (:state own)) (not= id (:id own)))
        ;; The cluster gave out this id, but the node never heard.
        (membership/remove-member! this test id)
        (throw (failure/definite :join-interrupted))))
    (check-voter module node)))

(defn db [options]
  (->DB (module/inspect (:binary options))))
