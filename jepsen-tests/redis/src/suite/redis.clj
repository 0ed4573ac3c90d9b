(ns suite.redis
  "A Jepsen test for Redis with Sentinel, which is meant to fail: a primary that has
  been replaced goes on acknowledging writes, and discards them when it learns so."
  (:require [suite.core :as core]
            [suite.redis.client :as client]
            [suite.redis.db :as db]
            [suite.set :as set]))

(def suite
  {:name      "redis"
   :db        db/db
   :daemon    db/redis
   :workloads {:set (fn [_] (set/workload client/connect))}})

(defn -main [& args]
  (core/main suite args))
