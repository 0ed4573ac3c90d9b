(ns suite.etcd.db
  "Runs the etcd that Debian's etcd-server package has put on each node."
  (:require [clojure.string :as str]
            [jepsen.db :as db]
            [jepsen.util :as util]
            [suite.daemon :as daemon]
            [suite.etcd.api :as api]))

(def ^:private etcd {:binary "/usr/bin/etcd", :dir "/var/tmp/jepsen-etcd"})

(defn- peer-url [node] (str "http://" node ":2380"))

(defn- start! [test node]
  (daemon/start! etcd
                 :--name node
                 :--data-dir (str (:dir etcd) "/data")
                 :--listen-client-urls "http://0.0.0.0:2379"
                 :--advertise-client-urls (api/client-url node)
                 :--listen-peer-urls "http://0.0.0.0:2380"
                 :--initial-advertise-peer-urls (peer-url node)
                 :--initial-cluster (str/join "," (map #(str % "=" (peer-url %)) (:nodes test)))
                 :--logger :zap))

(defrecord DB []
  db/DB
  (setup! [_ test node]
    (start! test node)
    (util/await-fn #(api/read! node :ready false)
                   {:retry-interval 200, :log-interval 5000, :log-message "Waiting for etcd"}))
  (teardown! [_ _ _] (daemon/wipe! etcd))

  db/Kill
  (start! [_ test node] (start! test node))
  (kill! [_ _ _] (daemon/kill! etcd))

  db/Pause
  (pause! [_ _ _] (daemon/pause! etcd))
  (resume! [_ _ _] (daemon/resume! etcd))

  db/LogFiles
  (log-files [_ _ _] {(daemon/log-file etcd) "etcd.log"}))

(defn db [_options]
  (->DB))
