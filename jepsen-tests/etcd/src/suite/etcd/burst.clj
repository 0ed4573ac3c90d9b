(ns suite.etcd.burst
  "A fault that is a burst of requests. etcd keeps 5,000 log entries for a node that
  lags, so at a test's usual rate no member ever has to catch up from a snapshot."
  (:require [suite.etcd.api :as api]
            [suite.etcd.grpc :as grpc]
            [suite.one-shot :as one-shot]))

(def ^:private delete-b
  "A request to delete the key \"b\". No workload has it, so this adds a log entry and changes no data."
  [0x0a 1 (int \b)])

(defn- burst! [test]
  (grpc/repeat-call! (api/current-node (:nodes test)) api/port "/etcdserverpb.KV/DeleteRange" delete-b
                     {:waves 20, :size 300})
  nil)

(defn package [options]
  (one-shot/package :burst "#E9C6A0" burst! options))
