(ns suite.dqlite.wire
  "Version 1 of dqlite's protocol. A message is a header and a body, both made of
  little-endian words of eight bytes. Text ends with a zero, and is padded to a word."
  (:require [clojure.string :as str]
            [suite.failure :as failure]
            [suite.socket :as socket])
  (:import (java.io Closeable DataInputStream)
           (java.nio ByteBuffer ByteOrder)
           (java.util Arrays)))

(set! *warn-on-reflection* true)

(def ^:private port 9001)
(def ^:private version 1)
(def ^:private requests {:leader 0, :open 3, :exec 8, :query 9, :add 12, :assign 13, :remove 14, :cluster 16})
(def ^:private failure-reply 0)
(def ^:private voter 0)
(def ^:private with-roles 1)
(def ^:private database
  "The id of a connection's one database."
  0)
(def ^:private rows-done -1)
(def ^:private rows-continue (unchecked-long 0xeeeeeeeeeeeeeeee))

(defn address
  "Where a node listens. This libdqlite doesn't resolve names."
  [node]
  (str (socket/ip node) ":" port))

(defn- buffer ^ByteBuffer [size]
  (.order (ByteBuffer/allocate size) ByteOrder/LITTLE_ENDIAN))

(defn- padded [size] (* 8 (quot (+ size 7) 8)))

(defn- encode ^bytes [field]
  (if (string? field)
    (let [text (.getBytes ^String field "UTF-8")]
      (Arrays/copyOf text (int (padded (inc (alength text))))))
    (.array (.putLong (buffer 8) (long field)))))

(defn- message [request fields]
  (let [parts (map encode fields)
        size  (reduce + (map count parts))
        out   (doto (buffer (+ 8 size)) (.putInt (quot size 8)) (.putInt (requests request)))]
    (doseq [^bytes part parts] (.put out part))
    (.array out)))

(defn- word [^ByteBuffer body] (.getLong body))

(defn- text [^ByteBuffer body]
  (let [start (.position body)
        size  (count (take-while #(not (zero? (.get body (int %)))) (iterate inc start)))]
    (.position body (int (+ start (padded (inc size)))))
    (String. (.array body) start (int size) "UTF-8")))

(defn- read-body
  "The next reply's body. An error is indefinite: a leader that lost its place
  reports one for a commit that its successor may complete."
  [^DataInputStream in]
  (let [fill   (fn ^ByteBuffer [size] (let [b (buffer size)] (.readFully in (.array b)) b))
        header ^ByteBuffer (fill 8)
        body   (fill (* 8 (.getInt header)))]
    (when (= failure-reply (long (.get header)))
      (throw (failure/indefinite [(word body) (text body)])))
    body))

(defn- read-rows
  "Rows of up to 16 columns, all text. They may fill several replies."
  [in]
  (loop [rows [], body (read-body in), columns nil]
    (if-not columns
      (recur rows body (count (doall (repeatedly (word body) #(text body)))))
      (condp = (word body)
        rows-done     rows
        rows-continue (recur rows (read-body in) nil)
        (recur (conj rows (vec (repeatedly columns #(text body)))) body columns)))))

(defn- call! [connection request & fields]
  (socket/exchange! connection (message request fields) read-body))

(defn- open
  "Connects to a node, and returns (f connection the-leader's-address)."
  [host f]
  (socket/open host port
               (fn [connection]
                 (socket/exchange! connection (encode version) (constantly nil))
                 (f connection (text (doto (call! connection :leader 0) word))))))

(defn leader
  "The address of the leader that a node knows of, or a blank."
  [node]
  (open node (fn [^Closeable connection leader] (.close connection) leader)))

(defn connect
  "Opens a database on the leader that a node knows of."
  ^Closeable [node database-name]
  (let [leader (leader node)]
    (when (str/blank? leader)
      (throw (failure/definite :no-leader)))
    (open (first (str/split leader #":"))
          (fn [connection its-leader]
            (when-not (= leader its-leader)
              (throw (failure/definite :not-leader)))
            (doto connection (call! :open database-name 0 "volatile"))))))

(defn exec! [connection sql]
  (call! connection :exec database sql))

(defn query [connection sql]
  (socket/exchange! connection (message :query [database sql]) read-rows))

(defn servers
  "The node's latest configuration, which may not be committed."
  [connection]
  (let [body (call! connection :cluster with-roles)]
    (vec (repeatedly (word body) #(hash-map :id (word body) :address (text body) :voter? (= voter (word body)))))))

(defn add-spare! [connection id node] (call! connection :add id (address node)))
(defn promote! [connection id] (call! connection :assign id voter))
(defn remove! [connection id] (call! connection :remove id))
