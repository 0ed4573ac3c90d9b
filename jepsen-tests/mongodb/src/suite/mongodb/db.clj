(ns suite.mongodb.db
  "Runs a member of every replica set on each node, and a router if sharded. A fault hits them all."
  (:require [clojure.java.io :as io]
            [clojure.string :as str]
            [jepsen.control :as c]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [suite.daemon :as daemon]
            [suite.failure :as failure]
            [suite.mongodb.client :as client]
            [suite.mongodb.wire :as wire]))

(def files
  "Every process keeps its data in a folder below this one's."
  {:dir "/var/tmp/jepsen-mongodb"})

(def ^:private lone-set {:name "mongod", :port client/port})
(def ^:private shards [{:name "shard-a", :port 27018, :role :--shardsvr} {:name "shard-b", :port 27020, :role :--shardsvr}])
(def ^:private config-set {:name "config", :port 27019, :role :--configsvr})
(def ^:private router {:name "mongos", :port client/port})

(defn- data-sets [test] (if (:sharded test) shards [lone-set]))
(defn- replica-sets [test] (if (:sharded test) (conj shards config-set) [lone-set]))
(defn- processes [test] (cond-> (replica-sets test) (:sharded test) (conj router)))

(defn- log-name [process] (str (:name process) ".log"))

(def log-names (map log-name (conj shards lone-set config-set router)))

(def crash-pattern #"Invariant failure|Fatal [Aa]ssertion|Got signal: (4|6|7|8|11) ")

(def ^:private setup-seconds 180)

(defn- daemon-of [test process]
  {:dir    (str (:dir files) "/" (:name process))
   :binary (if (= router process) (str (io/file (.getParent (io/file (:binary test))) "mongos")) (:binary test))})

(defn- on-each [test f]
  (into {} (for [process (processes test)] [(keyword (:name process)) (f process)])))

(defn- signal-each! [test signal!]
  (on-each test #(signal! (daemon-of test %))))

(defn- addresses [test replica-set]
  (map #(str % ":" (:port replica-set)) (:nodes test)))

(defn- seed-list [test replica-set]
  (str (:name replica-set) "/" (str/join "," (addresses test replica-set))))

(defn- member-flags [{:keys [name role]} data]
  [:--replSet name role
   :--dbpath data
   ;; Nine of these may share a small machine.
   :--wiredTigerCacheSizeGB 0.256
   :--oplogSize 64
   :--wiredTigerEngineConfigString "log=(prealloc=false,file_max=10MB)"
   ;; A transaction whose client has gone holds its locks for this long: a minute by default.
   :--setParameter "transactionLifetimeLimitSeconds=5"])

(defn- start! [test process]
  (let [data (str (daemon/data-dir files) "/" (:name process))]
    (c/su (c/exec :mkdir :-p data))
    (daemon/start! (daemon-of test process)
                   :--port (:port process) :--bind_ip_all :--nounixsocket :--quiet
                   :--setParameter "diagnosticDataCollectionEnabled=false"
                   (if (= router process)
                     [:--configdb (seed-list test config-set)]
                     (member-flags process data)))))

(defn- administer! [node port database command options]
  (failure/retry setup-seconds #(wire/administer! node port database command options)))

(defn- initiate! [test node replica-set]
  (administer! node (:port replica-set) "admin"
               [:replSetInitiate {:_id       (:name replica-set)
                                  :configsvr (= config-set replica-set)
                                  :members   (map-indexed (fn [id host] {:_id id, :host host}) (addresses test replica-set))
                                  ;; By default a failover takes over ten seconds, which is longer than most faults.
                                  :settings  {:electionTimeoutMillis 2000, :heartbeatIntervalMillis 500}}]
               {}))

(defn- await-member [node replica-set]
  (failure/retry setup-seconds
                 #(let [{:strs [primary ismaster secondary]} (wire/hello node (:port replica-set))]
                    (when-not (and primary (or ismaster secondary))
                      (throw (failure/definite [:not-ready (:name replica-set)]))))))

(defn- shard-collections! [test node]
  (let [on-router! #(administer! node client/port "admin" %1 %2)]
    (doseq [shard shards]
      (on-router! [:addShard (seed-list test shard)] {}))
    (on-router! [:enableSharding client/database] {})
    (doseq [collection client/collections]
      (on-router! [:shardCollection (str client/database "." collection)] {:key {:_id "hashed"}}))))

(defn- create-collections!
  "Before 4.4, a transaction can't."
  [node]
  (doseq [collection client/collections]
    (failure/retry setup-seconds #(wire/administer! (client/server-for node) client/port client/database [:create collection] {}))))

(defrecord DB []
  db/DB
  (setup! [_ test node]
    (let [founder? (= node (first (:nodes test)))]
      (doseq [replica-set (replica-sets test)] (start! test replica-set))
      (doseq [replica-set (replica-sets test)] (failure/retry setup-seconds #(wire/hello node (:port replica-set))))
      (jepsen/synchronize test setup-seconds)
      (when founder?
        (doseq [replica-set (replica-sets test)] (initiate! test node replica-set)))
      (doseq [replica-set (replica-sets test)] (await-member node replica-set))
      (when (:sharded test)
        (start! test router)
        (failure/retry setup-seconds #(wire/hello node client/port)))
      (when founder?
        (if (:sharded test) (shard-collections! test node) (create-collections! node)))))
  (teardown! [_ test _]
    (signal-each! test daemon/kill!)
    (daemon/wipe! files))

  db/Kill
  (start! [_ test _] (on-each test #(start! test %)))
  (kill! [_ test _] (signal-each! test daemon/kill!))

  db/Pause
  (pause! [_ test _] (signal-each! test daemon/pause!))
  (resume! [_ test _] (signal-each! test daemon/resume!))

  db/Primary
  (setup-primary! [_ _ _])
  (primaries [_ test]
    (failure/nodes-where (:nodes test) (fn [node] (some #(get (wire/hello node (:port %)) "ismaster") (data-sets test)))))

  db/LogFiles
  (log-files [_ test _]
    (into {} (for [process (processes test)] [(daemon/log-file (daemon-of test process)) (log-name process)]))))

(defn db [options]
  (when-not (:binary options)
    (throw (IllegalArgumentException. "MongoDB has no Debian package. Pass its mongod as --binary PATH.")))
  (when (and (:sharded options) (not (.exists (io/file (:binary (daemon-of options router))))))
    (throw (IllegalArgumentException. (str "--sharded needs mongos in the same folder as " (:binary options) "."))))
  (->DB))
