(ns jepsen.tikv.db
  "Stands in for the namespace with which TiKV's Jepsen test runs its servers, as far as its nemesis calls it."
  (:require [qnemesis.public.nodes :as nodes]))

(def pd-bin "pd")
(def kv-bin "kv")
(def pdctl-bin "ctl")
(def tidb-bin-dir "/nowhere")

(defn stop-pd! [_ node] (nodes/harm! "killed pd" node))
(defn stop-kv! [_ node] (nodes/harm! "killed kv" node))
(defn start-pd! [_ node] (nodes/mend! "killed pd" node))
(defn start-kv! [_ node] (nodes/mend! "killed kv" node))

(def await-http identity)

(defn pd-leader-node
  "The real one is an HTTP request to that node."
  [test node]
  (when (nodes/suffers? "killed pd" node)
    (throw (java.net.ConnectException. "Connection refused")))
  (first (:nodes test)))
