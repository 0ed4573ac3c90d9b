(ns suite.etcd.compaction
  "A fault that discards every revision but the latest."
  (:require [suite.etcd.api :as api]
            [suite.failure :as failure]
            [suite.one-shot :as one-shot]))

(defn- compact! [node]
  (let [revision (api/await-current! node)]
    (api/call! node "kv/compaction" {:revision revision, :physical true})
    (parse-long revision)))

(defn package [options]
  (one-shot/package :compact "#ACA0E9" #(failure/on-any (:nodes %) compact!) options))
