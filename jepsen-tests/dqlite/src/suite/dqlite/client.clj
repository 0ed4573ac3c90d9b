(ns suite.dqlite.client
  "The workloads' ops, in SQL. Keys and values are stored as EDN."
  (:require [clojure.edn :as edn]
            [clojure.string :as str]
            [suite.client :as client]
            [suite.dqlite.wire :as wire]
            [suite.failure :as failure])
  (:import (java.io Closeable)))

(def database "jepsen")

(defn create-tables! [connection]
  (wire/exec! connection "CREATE TABLE IF NOT EXISTS entries (k TEXT PRIMARY KEY, v TEXT NOT NULL)")
  (wire/exec! connection "CREATE TABLE IF NOT EXISTS barriers (n INTEGER PRIMARY KEY)"))

(defn barrier!
  "Commits a write, which proves that the node leads and has applied all that came
  before. A read alone doesn't: a deposed leader answers it from its own copy."
  [connection]
  (wire/exec! connection "INSERT INTO barriers DEFAULT VALUES"))

(defn- sql-list [values]
  (str "(" (str/join ", " (map #(str "'" (str/replace (pr-str %) "'" "''") "'") values)) ")"))

(defn- select [connection condition]
  (into {} (map #(mapv edn/read-string %))
        (wire/query connection (str "SELECT k, v FROM entries WHERE " condition))))

(defn- transact!
  "Nothing is replicated before COMMIT, and a failure closes the connection, which rolls back."
  [connection ks writes]
  (let [[found written] (failure/without-effect
                         (wire/exec! connection "BEGIN")
                         (let [found   (select connection (str "k IN " (sql-list ks)))
                               written (writes found)]
                           (doseq [entry written]
                             (wire/exec! connection (str "REPLACE INTO entries VALUES " (sql-list entry))))
                           [found written]))]
    (if (seq written)
      (wire/exec! connection "COMMIT")
      (failure/without-effect (wire/exec! connection "COMMIT")))
    found))

(defrecord Connection [^Closeable leader]
  client/Transactions
  (transact! [_ ks writes] (transact! leader ks writes))

  client/Elements
  (add! [_ element] (transact! leader [] (constantly {element true})))
  (elements [_]
    (barrier! leader)
    (keys (select leader "TRUE")))

  Closeable
  (close [_] (.close leader)))

(defn connect [_test node]
  (->Connection (wire/connect node database)))
