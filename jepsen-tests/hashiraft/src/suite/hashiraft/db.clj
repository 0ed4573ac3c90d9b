(ns suite.hashiraft.db
  "Runs the store on each node. The library doesn't check whom a message was meant for,
  so a node that comes back empty takes a new port as well as a new id."
  (:require [clojure.string :as str]
            [jepsen.control :as c]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [suite.daemon :as daemon]
            [suite.failure :as failure]
            [suite.hashiraft.api :as api]
            [suite.membership :as membership]
            [suite.socket :as socket]))

(def files {:dir "/var/tmp/jepsen-hashiraft"})

(def log-name "raftstore.log")

(def crash-pattern #"^panic: |^fatal error: ")

(def ^:private first-raft-port 7000)

(defn- id-at [node port] (str (socket/ip node) ":" port))

;; ids has each node's id, and lacks a node that must not start.
(defrecord DB [ids last-port]
  db/DB
  (setup! [this test node]
    (swap! ids assoc node (id-at node first-raft-port))
    (db/start! this test node)
    (failure/retry 60 #(api/ask node "LEADER"))
    (jepsen/synchronize test)
    (when (= node (first (:nodes test)))
      (api/ask node "BOOTSTRAP" (str/join " " (vals @ids))))
    (failure/retry 60 #(api/leader-known-to node)))
  (teardown! [_ _ _] (daemon/wipe! files))

  db/Kill
  (start! [_ test node]
    (if-let [id (@ids node)]
      (daemon/start! (assoc files :binary (:binary test))
                     :-listen (str ":" api/port)
                     :-id id
                     :-data (daemon/data-dir files)
                     :-log-store (:log-store test)
                     (when (:frequent-snapshots test) :-frequent-snapshots))
      :not-a-member))
  (kill! [_ _ _] (daemon/kill! files))

  db/Pause
  (pause! [_ _ _] (daemon/pause! files))
  (resume! [_ _ _] (daemon/resume! files))

  db/Primary
  (setup-primary! [_ _ _])
  (primaries [_ test] (api/leaders (:nodes test)))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file files) log-name})

  membership/Cluster
  (members [_ {:keys [nodes]}]
    (let [node-at (zipmap (map socket/ip nodes) nodes)]
      (into {} (for [id (str/split (failure/without-effect (api/ask (api/leader nodes) "MEMBERS")) #" ")]
                 [(node-at (api/ip-of id)) id]))))
  (remove-member! [_ test id] (api/ask (api/leader (:nodes test)) "REMOVE" id))
  ;; A request that timed out may yet commit, so it is repeated with the same id.
  (add-member! [this test node]
    (when-not (@ids node)
      (swap! ids assoc node (id-at node (swap! last-port inc))))
    (c/with-node test node (db/start! this test node))
    (api/ask (api/leader (:nodes test)) "ADD" (@ids node)))
  (erase! [_ node]
    (swap! ids dissoc node)
    (daemon/erase-data! files))
  (join! [this test node _id]
    (db/start! this test node)
    (api/leader-known-to node)))

(defn db [options]
  (when-not (:binary options)
    (throw (IllegalArgumentException. "Build the suite's raftstore with `go build`, and pass it as --binary PATH.")))
  (->DB (atom {}) (atom first-raft-port)))
