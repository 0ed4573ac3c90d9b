(ns suite.etcd.db
  "Runs etcd on each node: the test's :binary, or else Debian's."
  (:require [clojure.string :as str]
            [jepsen.control :as c]
            [jepsen.db :as db]
            [suite.daemon :as daemon]
            [suite.etcd.api :as api]
            [suite.failure :as failure]
            [suite.membership :as membership]))

(def etcd
  "The program runs through a link, so that the agent finds a process named etcd whatever the build is called."
  {:binary "/var/tmp/jepsen-etcd/etcd", :dir "/var/tmp/jepsen-etcd"})

(defn- link-program! [test]
  (c/su (c/exec :mkdir :-p (:dir etcd))
        (c/exec :ln :-sf (or (:binary test) "/usr/bin/etcd") (:binary etcd))))

(def log-name "etcd.log")

(def crash-pattern #"^(panic|fatal error): ")

(defn- peer-url [node] (str "http://" node ":2380"))

(defn- compaction-batch-flag []
  (if (re-find #"^etcd Version: 3\.[45]\." (c/exec (:binary etcd) :--version))
    :--experimental-compaction-batch-limit
    :--compaction-batch-limit))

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
                 (when (:slow-compaction test) [(compaction-batch-flag) 1])
                 :--logger :zap))

(defn- members-seen-by [test node]
  (let [members (:members (api/call! node "cluster/member/list" {}))
        nodes   (zipmap (map peer-url (:nodes test)) (:nodes test))]
    (into {} (map (juxt (comp nodes first :peerURLs) :ID)) members)))

;; cluster-states is an atom of each node's --initial-cluster-state. An erased node has none.
(defrecord DB [cluster-states]
  db/DB
  (setup! [this test node]
    (link-program! test)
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
