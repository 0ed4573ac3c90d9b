(ns suite.etcd.db
  "Runs the etcd that Debian's etcd-server package has put on each node."
  (:require [clojure.string :as str]
            [jepsen.db :as db]
            [suite.daemon :as daemon]
            [suite.etcd.api :as api]
            [suite.failure :as failure]
            [suite.membership :as membership]))

(def etcd {:binary "/usr/bin/etcd", :dir "/var/tmp/jepsen-etcd"})

(def log-name "etcd.log")

(def crash-pattern #"^(panic|fatal error): ")

(defn- peer-url [node] (str "http://" node ":2380"))

(defn- start! [test node cluster-state]
  (daemon/start! etcd
                 :--name node
                 :--data-dir (daemon/data-dir etcd)
                 :--listen-client-urls "http://0.0.0.0:2379"
                 :--advertise-client-urls (api/client-url node)
                 :--listen-peer-urls "http://0.0.0.0:2380"
                 :--initial-advertise-peer-urls (peer-url node)
                 :--initial-cluster (str/join "," (map #(str % "=" (peer-url %)) (:nodes test)))
                 :--initial-cluster-state cluster-state
                 ;; It guards only availability, and refuses changes for 5 s after any fault.
                 (when (:membership (:faults test)) "--strict-reconfig-check=false")
                 (when (:frequent-snapshots test) [:--snapshot-count 20])
                 :--logger :zap))

(defn- members-seen-by [test node]
  (let [members (:members (api/call! node "cluster/member/list" {}))
        nodes   (zipmap (map peer-url (:nodes test)) (:nodes test))]
    (into {} (map (juxt (comp nodes first :peerURLs) :ID)) members)))

;; cluster-states is an atom of each node's --initial-cluster-state. An erased node has none.
(defrecord DB [cluster-states]
  db/DB
  (setup! [this test node]
    (swap! cluster-states assoc node :new)
    (db/start! this test node)
    (failure/retry 60 #(api/await-current! node)))
  (teardown! [_ _ _] (daemon/wipe! etcd))

  db/Kill
  (start! [_ test node]
    (if-let [state (get @cluster-states node)]
      (start! test node state)
      :not-a-member))
  (kill! [_ _ _] (daemon/kill! etcd))

  db/Pause
  (pause! [_ _ _] (daemon/pause! etcd))
  (resume! [_ _ _] (daemon/resume! etcd))

  db/Primary
  (setup-primary! [_ _ _])
  (primaries [_ test] (failure/nodes-where (:nodes test) api/leads?))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file etcd) log-name})

  membership/Cluster
  (members [_ test] (members-seen-by test (api/current-node (:nodes test))))
  (remove-member! [_ test id]
    (api/call! (failure/without-effect (api/current-node (:nodes test))) "cluster/member/remove" {:ID id}))
  (add-member! [_ test node]
    (api/call! (api/current-node (:nodes test)) "cluster/member/add" {:peerURLs [(peer-url node)]}))
  (erase! [_ node]
    (swap! cluster-states dissoc node)
    (daemon/erase-data! etcd))
  (join! [this test node id]
    ;; An empty node takes its id from any peer, and a stale one would give it the old id.
    (when-not (or (get @cluster-states node)
                  (every? #(= id (get (members-seen-by test %) node)) (remove #{node} (:nodes test))))
      (throw (failure/definite :peers-behind)))
    (swap! cluster-states assoc node :existing)
    (db/start! this test node)
    (api/await-current! node)))

(defn db [_options]
  (->DB (atom {})))
