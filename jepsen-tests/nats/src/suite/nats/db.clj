(ns suite.nats.db
  "Runs nats-server on each node, with one stream that has a replica on all of them.
  A workload may put settings for it in the test as :stream, and its durable :consumers."
  (:require [clojure.data.json :as json]
            [jepsen.control :as c]
            [jepsen.db :as db]
            [jepsen.util :as util]
            [suite.daemon :as daemon]
            [suite.failure :as failure]
            [suite.membership :as membership]
            [suite.nats.jetstream :as jetstream]
            [suite.nats.servers :as servers]
            [suite.nats.wire :as wire]))

(def daemon {:dir "/var/tmp/jepsen-nats"})

(def log-name "nats.log")

(def crash-pattern #"^(panic|fatal error): ")

(def ^:private most-replicas 5)

(defn- settings [{:keys [nodes sync-always debug-log faults]} node server-name]
  (cond-> {:server_name server-name
           :port        wire/port
           :jetstream   (cond-> {:store_dir (daemon/data-dir daemon)}
                          sync-always (assoc :sync_interval "always"))}
    debug-log (assoc :debug true)
    (:membership faults) (assoc :accounts servers/accounts)
    (next nodes) (assoc :cluster {:name   "jepsen"
                                  :port   6222
                                  :routes (for [peer nodes :when (not= node peer)] (str "nats://" peer ":6222"))})))

(defn- create-stream! [connection {:keys [nodes stream consumers]}]
  (jetstream/create-stream! connection (assoc stream :num_replicas (count nodes)))
  (doseq [[consumer config] consumers]
    (jetstream/create-consumer! connection consumer config)))

(defn- await-replicas! [connection _test]
  (when-not (every? :current (:replicas (:cluster (jetstream/stream-info connection))))
    (throw (failure/definite :replicas-behind))))

(defn- leader-known-to [node]
  (failure/recover #(with-open [connection (wire/connect node)]
                      (servers/node-of (jetstream/leader (jetstream/stream-info connection) node)))
                   (constantly nil)))

(defn- name-server! [{:keys [server names]} test node server-name]
  (daemon/write-file! server "conf" (json/write-str (settings test node server-name) :escape-slash false))
  (swap! names assoc node server-name))

(defn- await-replica! [node server-name]
  (with-open [connection (wire/connect node)]
    (let [{:keys [leader replicas]} (:cluster (jetstream/stream-info connection))]
      (when-not (some #{server-name} (cons leader (map :name (filter :current replicas))))
        (throw (failure/definite :replica-behind))))))

;; names is an atom of each node's server's name. One that may have been removed has none, since it must not start again under that.
(defrecord DB [server names]
  db/DB
  (setup! [this test node]
    (name-server! this test node node)
    (db/start! this test node))
  (teardown! [_ _ _] (daemon/wipe! server))

  db/Kill
  (start! [_ _ node]
    (if (@names node)
      (daemon/start! server :--config (str (:dir server) "/conf"))
      :not-a-member))
  (kill! [_ _ _] (daemon/kill! server))

  db/Pause
  (pause! [_ _ _] (daemon/pause! server))
  (resume! [_ _ _] (daemon/resume! server))

  db/Primary
  (setup-primary! [_ test node]
    (doseq [step! [create-stream! await-replicas!]]
      (failure/retry 60 #(with-open [connection (wire/connect node)] (step! connection test))))
    ;; As in a cluster that has been up for a while, a power loss can't undo the set-up.
    (c/on-nodes test (fn [_ _] (c/su (c/exec :sync :--file-system (daemon/data-dir server))))))
  (primaries [_ test]
    (filterv (set (util/real-pmap leader-known-to (:nodes test))) (:nodes test)))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file server) log-name})

  membership/Cluster
  (members [_ test] (servers/members (:nodes test)))
  (remove-member! [_ test id]
    (let [retire! #(swap! names dissoc (:node id))]
      (failure/recover #(do (servers/remove! (:nodes test) id) (retire!))
                       (fn [failed]
                         (when-not (:definite? failed) (retire!))
                         (failure/rethrow failed)))))
  ;; A server joins by starting.
  (add-member! [this test node]
    (c/with-node test node
      (when-not (@names node)
        (name-server! this test node (servers/new-name node)))
      (db/start! this test node)))
  (erase! [_ _] (daemon/erase-data! server))
  (join! [this test node _]
    (db/start! this test node)
    (await-replica! node (@names node))))

(defn db [{:keys [binary nodes]}]
  (when-not binary
    (throw (IllegalArgumentException. "Needs --binary, the path of nats-server on the nodes.")))
  (when (< most-replicas (count nodes))
    (throw (IllegalArgumentException. (str "A stream has at most " most-replicas " replicas, so use no more nodes than that."))))
  (->DB (assoc daemon :binary binary) (atom {})))
