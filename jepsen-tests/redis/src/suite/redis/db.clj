(ns suite.redis.db
  "Runs Debian's Redis and a sentinel on each node. A fault hits both."
  (:require [clojure.string :as str]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [jepsen.util :as util]
            [suite.daemon :as daemon]
            [suite.failure :as failure]
            [suite.redis.client :as client]
            [suite.redis.wire :as wire]
            [suite.socket :as socket]))

(def redis {:binary "/usr/bin/redis-server", :dir "/var/tmp/jepsen-redis"})
(def ^:private sentinel {:binary "/usr/bin/redis-sentinel", :dir "/var/tmp/jepsen-sentinel"})

(defn- on-both [f]
  {:redis (f redis), :sentinel (f sentinel)})

(defn- redis-settings
  "Every write is on disk before it is acknowledged, so that none is lost to a kill alone."
  [node primary]
  (cond-> [["port" wire/redis-port] ["appendonly yes"] ["appendfsync always"] ["repl-diskless-sync-delay 0"]]
    (not= primary (socket/ip node)) (conj ["replicaof" primary wire/redis-port])))

(defn- sentinel-settings [test primary]
  [["port" wire/sentinel-port]
   ["sentinel monitor" wire/group primary wire/redis-port (util/majority (count (:nodes test)))]
   ["sentinel down-after-milliseconds" wire/group 1000]
   ["sentinel failover-timeout" wire/group 3000]])

(defn- start! [daemon]
  (daemon/start! daemon (str (:dir daemon) "/conf")))

(defn- install!
  "Writes the settings and starts the daemon, which from then on records its role in that file."
  [daemon settings]
  (let [lines (conj settings ["protected-mode no"] ["dir" (daemon/data-dir daemon)])]
    (daemon/write-file! daemon "conf" (str/join (map #(str (str/join " " %) "\n") lines)))
    (start! daemon)))

(defn- await-true [error f]
  (failure/retry 50 #(or (f) (throw (failure/definite error)))))

(defn- knows-everyone? [test node]
  (every? #(= (dec (count (:nodes test))) (count (wire/ask node wire/sentinel-port "SENTINEL" % wire/group)))
          ["REPLICAS" "SENTINELS"]))

(defrecord DB []
  db/DB
  (setup! [_ test node]
    (let [primary (socket/ip (first (:nodes test)))]
      (install! redis (redis-settings node primary))
      (await-true :not-replicating #(client/in-place? primary node))
      ;; A sentinel looks for new replicas only every ten seconds.
      (jepsen/synchronize test)
      (install! sentinel (sentinel-settings test primary))
      (await-true :sentinel-not-ready #(knows-everyone? test node))))
  (teardown! [_ _ _] (on-both daemon/wipe!))

  db/Kill
  (start! [_ _ _] (on-both start!))
  (kill! [_ _ _] (on-both daemon/kill!))

  db/Pause
  (pause! [_ _ _] (on-both daemon/pause!))
  (resume! [_ _ _] (on-both daemon/resume!))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file redis) "redis.log", (daemon/log-file sentinel) "sentinel.log"}))

(defn db [_options]
  (->DB))
