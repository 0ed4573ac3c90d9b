(ns suite.zookeeper.db
  "Runs a ZooKeeper server on each node: Debian's, or the jar that --binary names."
  (:require [clojure.java.io :as io]
            [clojure.string :as str]
            [jepsen.control :as c]
            [jepsen.db :as db]
            [suite.daemon :as daemon]
            [suite.failure :as failure]
            [suite.socket :as socket]
            [suite.zookeeper.client :as client]))

(def daemon {:binary "/usr/bin/java", :dir "/var/tmp/jepsen-zookeeper"})

(def log-name "zookeeper.log")

(def crash-pattern
  "A follower also calls it a severe error when its leader's socket closes, and then simply rejoins."
  #"ERROR (Unable to load database on disk|Severe unrecoverable error.* java\.lang\.|.*exiting abnormally)|^java\.lang\.OutOfMemoryError")

(def ^:private jvm-flags
  "A server that is restarted every few seconds gains nothing from the optimising compiler."
  ["-Xmx256m" "-XX:TieredStopAtLevel=1" "-XX:+UseSerialGC" "-XX:-UsePerfData" "-Dzookeeper.jmx.log4j.disable=true"])

(def ^:private log-settings
  "An exception's first line goes beside its message, so that crashes with different causes have different signatures."
  {"log4j.rootLogger"                           "INFO, out"
   "log4j.appender.out"                         "org.apache.log4j.ConsoleAppender"
   "log4j.appender.out.layout"                  "org.apache.log4j.EnhancedPatternLayout"
   "log4j.appender.out.layout.ConversionPattern" "%d{yyyy-MM-dd HH:mm:ss.SSS} %p %m %throwable{1}%n%throwable"})

(defn- jars-beside [jar]
  (sort (filter #(and (str/ends-with? % ".jar") (not= % jar))
                (map str (.listFiles (.getParentFile (io/file jar)))))))

(defn- classpath
  "A jar of Debian's brings in the installed release's jars, so those beside it must come first."
  [{:keys [binary]}]
  (let [debian #(str "/usr/share/java/" % ".jar")]
    (str/join ":" (concat [(:dir daemon)]
                          (map debian ["slf4j-api" "slf4j-log4j12" "log4j-1.2"])
                          (if binary
                            (concat (jars-beside binary) [binary])
                            (map debian ["zookeeper" "zookeeper-jute"]))
                          (map debian ["metrics-core" "snappy-java" "commons-io" "netty-all"])))))

(defn- ids [test]
  (zipmap (:nodes test) (iterate inc 1)))

(defn- settings [test]
  (cond-> (into {"dataDir"                (daemon/data-dir daemon)
                 "clientPort"             client/port
                 "tickTime"               500
                 "syncLimit"              4
                 "initLimit"              10
                 "preAllocSize"           1024
                 "maxClientCnxns"         0
                 "admin.enableServer"     false
                 "4lw.commands.whitelist" "srvr"}
                (for [[node id] (ids test)] [(str "server." id) (str node ":2888:3888")]))
    (:frequent-snapshots test) (assoc "snapCount" 200)))

(defn- write-properties! [file-name properties]
  (daemon/write-file! daemon file-name (str/join (for [[k v] (sort properties)] (str k "=" v "\n")))))

(defn- write-id!
  "ZooKeeper only reads this file, so it is for us to make it outlast a power loss."
  [id]
  (let [data (daemon/data-dir daemon)]
    (c/su (c/exec :mkdir :-p data)
          (c/exec :sync (daemon/write-file! daemon "data/myid" (str id "\n")) data))))

(defn- leads? [node]
  (with-open [connection (socket/connect node client/port)]
    (str/includes? (socket/exchange! connection (.getBytes "srvr") slurp) "Mode: leader")))

(defrecord DB []
  db/DB
  (setup! [this test node]
    (write-properties! "zoo.cfg" (settings test))
    (write-properties! "log4j.properties" log-settings)
    (write-id! (get (ids test) node))
    (db/start! this test node)
    (failure/retry 90 #(.close (client/connect test node))))
  (teardown! [_ _ _] (daemon/wipe! daemon))

  db/Kill
  (start! [_ test _]
    (daemon/start! daemon jvm-flags :-cp (classpath test)
                   "org.apache.zookeeper.server.quorum.QuorumPeerMain" (str (:dir daemon) "/zoo.cfg")))
  (kill! [_ _ _] (daemon/kill! daemon))

  db/Pause
  (pause! [_ _ _] (daemon/pause! daemon))
  (resume! [_ _ _] (daemon/resume! daemon))

  db/Primary
  (setup-primary! [_ _ _])
  (primaries [_ test] (failure/nodes-where (:nodes test) leads?))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file daemon) log-name}))

(defn db [_options]
  (->DB))
