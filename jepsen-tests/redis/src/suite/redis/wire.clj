(ns suite.redis.wire
  "Commands to Redis and its sentinels."
  (:require [suite.resp :as resp]
            [suite.socket :as socket]))

(set! *warn-on-reflection* true)

(def redis-port 6379)
(def sentinel-port 26379)

(def group
  "The name by which the sentinels know the primary."
  "jepsen")

(defn call!
  "Every error is definite: Redis refuses a command, as with READONLY or LOADING, before running it."
  [connection & words]
  (apply resp/call! any? connection words))

(defn ask
  "One command, on a connection of its own."
  [host port & words]
  (with-open [connection (socket/connect host port)]
    (apply call! connection words)))
