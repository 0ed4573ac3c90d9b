(ns suite.etcd.defrag
  "A fault that has every member rewrite its database file."
  (:require [suite.etcd.api :as api]
            [suite.failure :as failure]
            [suite.one-shot :as one-shot]))

(defn- defrag!
  "Returns the nodes that finished."
  [test]
  (failure/nodes-where (:nodes test) #(api/call! % "maintenance/defragment" {})))

(defn package [options]
  (one-shot/package :defrag "#A0D5E9" defrag! options))
