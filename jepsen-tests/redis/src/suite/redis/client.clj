(ns suite.redis.client
  "The set workload's ops. A client asks its node's sentinel for the primary, checks
  that server's role, and stays with it until a command fails."
  (:require [suite.client :as client]
            [suite.failure :as failure]
            [suite.redis.wire :as wire]
            [suite.socket :as socket])
  (:import (java.io Closeable)))

(defn- primary-known-to [node]
  (or (first (wire/ask node wire/sentinel-port "SENTINEL" "GET-MASTER-ADDR-BY-NAME" wire/group))
      (throw (failure/definite :no-primary))))

(defn in-place?
  "Whether a node is the primary at this IP address, or a replica that has synchronised with it."
  [primary node]
  (let [[role its-primary _port link] (wire/ask node wire/redis-port "ROLE")]
    (if (= primary (socket/ip node))
      (= "master" role)
      (= ["slave" primary "connected"] [role its-primary link]))))

(defn- settled-primary
  "The primary, if every sentinel names it and every other server follows it. Only
  then is a write that it lacks on no node at all."
  [nodes]
  (let [[primary & rivals] (distinct (map primary-known-to nodes))]
    (when (or rivals (not-every? #(in-place? primary %) nodes))
      (throw (failure/definite :not-settled)))
    primary))

(defrecord Connection [^Closeable primary nodes]
  client/Elements
  (add! [_ element] (wire/call! primary "SADD" "set" element))
  (elements [_] (map parse-long (wire/ask (settled-primary nodes) wire/redis-port "SMEMBERS" "set")))

  Closeable
  (close [_] (.close primary)))

(defn connect [test node]
  (socket/open (primary-known-to node) wire/redis-port
               (fn [server]
                 (when-not (= "master" (first (wire/call! server "ROLE")))
                   (throw (failure/definite :not-primary)))
                 (->Connection server (:nodes test)))))
