(ns suite.hashiraft.client
  "The workloads' ops. A client asks its node for the leader, and stays with that until a command fails."
  (:require [suite.client :as client]
            [suite.failure :as failure]
            [suite.hashiraft.api :as api]
            [suite.socket :as socket])
  (:import (java.io Closeable)))

(set! *warn-on-reflection* true)

(defn- connect [_test node]
  (socket/connect (api/leader-known-to node) api/port))

(defn- apply-op! [connection _test {steps :value :as op}]
  (let [send! #(api/transact! connection "TRANSACT" (for [[_ k v] steps] {:key k, :value v}))
        reply (if (every? (comp #{:r} first) steps) (failure/without-effect (send!)) (send!))]
    (assoc op :type :ok, :value (mapv (fn [[f k v] seen] [f k (if (= :r f) seen v)]) steps (:reads reply)))))

(def append (client/client connect apply-op!))

(def ^:private set-key 0)
(def ^:private marks-key 1)

(defn- own-copy
  "The node's elements, once it has applied the entry at an index."
  [node index]
  (with-open [connection (socket/connect node api/port)]
    (let [own (api/transact! connection "READ-OWN" [{:key set-key}])]
      (when (< (:index own) index)
        (throw (failure/definite :behind)))
      (first (:reads own)))))

(defrecord SetConnection [^Closeable to-leader node]
  client/Elements
  (add! [_ element] (api/transact! to-leader "TRANSACT" [{:key set-key, :value element}]))
  (elements [_]
    (let [mark (api/transact! to-leader "TRANSACT" [{:key marks-key, :value 0}])]
      (failure/retry 1 #(own-copy node (:index mark)))))

  Closeable
  (close [_] (.close to-leader)))

(defn connect-to-set [test node]
  (->SetConnection (connect test node) node))
