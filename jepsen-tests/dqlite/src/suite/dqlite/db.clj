(ns suite.dqlite.db
  "Runs Debian's libdqlite on each node, inside node.c. Debian's dqlite-demo has no
  transactions or snapshot settings, and changes the nodes' roles by itself."
  (:require [clojure.java.io :as io]
            [jepsen.control :as c]
            [jepsen.db :as db]
            [suite.daemon :as daemon]
            [suite.dqlite.client :as client]
            [suite.dqlite.wire :as wire]
            [suite.failure :as failure]
            [suite.membership :as membership])
  (:import (java.io Closeable)))

(set! *warn-on-reflection* true)

(def dqlite {:binary "/var/tmp/jepsen-dqlite/dqlite-node", :dir "/var/tmp/jepsen-dqlite"})

(def log-name "dqlite.log")

(def own-report
  "What node.c logs when it dies by itself, or can't start from its own data."
  #"dqlite-node: (crashed|start failed)")

(def crash-pattern (re-pattern (str "Assertion|" own-report)))

(defn- build! []
  (let [source (daemon/write-file! dqlite "node.c" (slurp (io/resource "suite/dqlite/node.c")))]
    (c/su (c/exec :gcc :-o (:binary dqlite) source :-ldqlite))))

(def ^:private own-database
  "For barriers, which the clients' transactions would otherwise lock out."
  "nemesis")

(defn- on-leader
  ([test f] (on-leader test own-database f))
  ([test database f]
   (with-open [^Closeable leader (failure/on-any (:nodes test) #(wire/connect % database))]
     (f leader))))

(defn- committed-servers
  "Nodes to their entries in the configuration. The first barrier makes it current,
  and the second can't commit unless it has."
  [test]
  (let [nodes   (zipmap (map wire/address (:nodes test)) (:nodes test))
        servers (on-leader test (fn [leader]
                                  (client/barrier! leader)
                                  (let [servers (wire/servers leader)]
                                    (client/barrier! leader)
                                    servers)))]
    (into {} (map (juxt (comp nodes :address) identity)) servers)))

(defn- make-voter! [test node id]
  (let [server (get (committed-servers test) node)]
    (when-not server (on-leader test #(wire/add-spare! % id node)))
    (when-not (:voter? server) (on-leader test #(wire/promote! % id)))))

(defn- first-ids
  "The node whose id is 1 starts as a cluster of its own, which the others join."
  [test]
  (zipmap (:nodes test) (iterate inc 1)))

(defn- form-cluster! [test]
  (doseq [database [client/database own-database]]
    (failure/retry 60 #(on-leader test database client/create-tables!)))
  (doseq [[node id] (first-ids test)]
    (failure/retry 60 #(make-voter! test node id))))

;; ids is an atom of each node's id. An erased node has none.
(defrecord DB [ids last-id]
  db/DB
  (setup! [this test node]
    (build!)
    (swap! ids assoc node (get (first-ids test) node))
    (db/start! this test node)
    (when (= node (first (:nodes test)))
      (form-cluster! test)))
  (teardown! [_ _ _] (daemon/wipe! dqlite))

  db/Kill
  (start! [_ test node]
    (if-let [id (get @ids node)]
      (daemon/start! dqlite id (wire/address node) (daemon/data-dir dqlite) (when (:frequent-snapshots test) 20))
      :not-a-member))
  (kill! [_ _ _] (daemon/kill! dqlite))

  db/Pause
  (pause! [_ _ _] (daemon/pause! dqlite))
  (resume! [_ _ _] (daemon/resume! dqlite))

  db/Primary
  (setup-primary! [_ _ _])
  (primaries [_ test] (failure/nodes-where (:nodes test) #(= (wire/address %) (wire/leader %))))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file dqlite) log-name})

  membership/Cluster
  (members [_ test] (update-vals (committed-servers test) :id))
  (remove-member! [_ test id] (on-leader test #(wire/remove! % id)))
  (add-member! [_ test node] (on-leader test #(wire/add-spare! % (swap! last-id inc) node)))
  (erase! [_ node]
    (swap! ids dissoc node)
    (daemon/erase-data! dqlite))
  (join! [this test node id]
    (swap! ids assoc node id)
    (db/start! this test node)
    (make-voter! test node id)))

(defn db [options]
  (->DB (atom {}) (atom (count (:nodes options)))))
