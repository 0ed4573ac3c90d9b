(ns suite.client
  "The Jepsen client of every workload. A suite gives it `connect`, a
  (fn [test node]) that returns a Closeable with the protocols that its workloads need."
  (:require [jepsen.client :as client]
            [suite.failure :as failure])
  (:import (java.io Closeable)))

(set! *warn-on-reflection* true)

(defprotocol Transactions
  (transact! [connection ks writes]
    "Atomically reads the keys, and stores the map (writes found), which may be
    empty. Returns found, a map of the keys that exist."))

(defprotocol Elements
  (add! [connection element])
  (elements [connection] "The whole set, including every add that came before and isn't lost."))

(defn- disconnect! [held]
  (some-> ^Closeable @held .close)
  (reset! held nil))

(defrecord Client [connect prepare! apply-op! node held]
  client/Client
  (open! [this _ node] (assoc this :node node, :held (atom nil)))
  (setup! [_ test]
    (when prepare!
      (failure/retry 60 #(with-open [^Closeable connection (connect test node)]
                           (prepare! connection test)))))
  (invoke! [_ test op]
    (failure/recover
     #(if-let [named (:through op)]
        (with-open [^Closeable connection (failure/without-effect (connect test named))]
          (apply-op! connection test op))
        (apply-op! (or @held (reset! held (failure/without-effect (connect test node)))) test op))
     (fn [failed]
       (disconnect! held)
       (failure/completion op failed))))
  (teardown! [_ _])
  (close! [_ _] (disconnect! held)))

(defn client
  "Runs each op as (apply-op! connection test op), never twice, and connects anew
  after any failure. An op with :through goes to that node, and not to the client's
  own. (prepare! connection test) is repeated until it succeeds."
  ([connect apply-op!] (client connect nil apply-op!))
  ([connect prepare! apply-op!] (->Client connect prepare! apply-op! nil nil)))
