(ns suite.mongodb.client
  "The workloads' ops. A client uses its node's router, or the primary that its node knows of."
  (:require [clojure.string :as str]
            [suite.client :as client]
            [suite.failure :as failure]
            [suite.mongodb.transaction :as transaction]
            [suite.mongodb.wire :as wire]
            [suite.socket :as socket])
  (:import (java.io Closeable)
           (java.util Random)
           (org.bson BsonBinarySubType)
           (org.bson.types Binary)))

(set! *warn-on-reflection* true)

(def port 27017)
(def database "jepsen")
(def collections ["lists" "elements" "barriers"])

(def ^:private majority {:w "majority", :j true})

(defn server-for [node]
  (let [{:strs [msg primary]} (wire/hello node port)]
    (cond (= "isdbgrid" msg) node
          primary            (first (str/split primary #":"))
          :else              (throw (failure/definite :no-primary)))))

(defn- open [node]
  (socket/connect (server-for node) port))

(defn- send!
  "Connects first, if the connection has been dropped."
  [{:keys [node held]} database command options]
  (wire/send! (or @held (reset! held (open node))) database command options))

(defn- drop! [{:keys [held]}]
  (some-> ^Closeable @held .close)
  (reset! held nil))

(defn- insert! [connection collection document]
  (wire/checked (send! connection database [:insert collection] {:documents [document], :writeConcern majority})))

(defn- own-elements
  "Reads the node's own copy, or through its router, once that has caught up with a write made now."
  [{:keys [node] :as connection}]
  (let [barrier (insert! connection "barriers" {:_id (str (random-uuid))})]
    (get (wire/ask node port database [:distinct "elements"]
                   {:key             "_id"
                    :readConcern     {:level "majority", :afterClusterTime (get barrier "operationTime")}
                    :$readPreference {:mode "primaryPreferred"}
                    :$clusterTime    (get barrier "$clusterTime")})
         "values")))

;; held is an atom of the socket, if any, and last-txn one of the session's last transaction number.
(defrecord Connection [node held session last-txn]
  client/Elements
  (add! [this element] (insert! this "elements" {:_id element}))
  (elements [this] (own-elements this))

  Closeable
  (close [this] (drop! this)))

(defn- new-session []
  (let [id (byte-array 16)]
    (.nextBytes (Random.) id)
    {:id (Binary. BsonBinarySubType/UUID_STANDARD id)}))

(defn connect [_test node]
  (->Connection node (atom (open node)) (new-session) (atom 0)))

(defn- statement [[f k v]]
  (case f
    :r      [[:find "lists"] {:filter {:_id k}}]
    :append [[:update "lists"] {:updates [{:q {:_id k}, :u {:$push {:values v}}, :upsert true}]}]))

(defn- run-steps!
  "Gives a reply for each step, or nil after a write conflict, for which the server aborts the transaction."
  [connection txn steps]
  (reduce (fn [replies [command options]]
            (let [start (when (empty? replies) {:startTransaction true, :readConcern {:level "snapshot"}})
                  reply (send! connection database command (merge options txn start))]
              (if (= "WriteConflict" (wire/error reply))
                (reduced nil)
                (conj replies (wire/checked reply)))))
          []
          (map statement steps)))

(defn- completed [[f k :as step] reply]
  (if (= :r f)
    [f k (some-> (get-in reply ["cursor" "firstBatch"]) first (get "values") vec)]
    step))

(defn- apply-txn! [{:keys [session last-txn] :as connection} _test {steps :value :as op}]
  (let [txn {:lsid session, :txnNumber (swap! last-txn inc), :autocommit false}]
    (if-let [replies (failure/without-effect (run-steps! connection txn steps))]
      ;; With the token, a router that has restarted can still find the outcome.
      (let [options (merge txn {:writeConcern majority} (select-keys (peek replies) ["recoveryToken"]))]
        (transaction/commit! #(send! connection "admin" [:commitTransaction 1] options) #(drop! connection))
        (assoc op :type :ok, :value (mapv completed steps replies)))
      (assoc op :type :fail, :error :write-conflict))))

(def append (client/client connect apply-txn!))
