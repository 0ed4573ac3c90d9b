(ns suite.braft.rpc
  "Calls to the example's services. brpc takes any of them as JSON over HTTP, and always gives a reply's length."
  (:require [clojure.data.json :as json]
            [clojure.string :as str]
            [suite.failure :as failure]
            [suite.socket :as socket])
  (:import (java.io DataInputStream)))

(set! *warn-on-reflection* true)

(def port 8100)

(defn- read-head [^DataInputStream in]
  (loop [head ""]
    (if (str/ends-with? head "\r\n\r\n")
      head
      (recur (str head (char (.readUnsignedByte in)))))))

(defn- read-reply [^DataInputStream in]
  (let [head (read-head in)
        body (byte-array (parse-long (second (re-find #"(?i)content-length: (\d+)" head))))]
    (.readFully in body)
    (if (re-find #"^\S+ 200 " head)
      (json/read-str (String. body "UTF-8") :key-fn keyword)
      (throw (failure/indefinite (String. body "UTF-8"))))))

(defn call! [connection method request]
  (let [body (json/write-str request)
        text (str "POST /" method " HTTP/1.1\r\nHost: braft\r\nContent-Type: application/json\r\n"
                  "Content-Length: " (count body) "\r\n\r\n" body)]
    (socket/exchange! connection (.getBytes text "UTF-8") read-reply)))

(defn leader-known-to
  "The leader's IP address."
  [node]
  (with-open [connection (socket/connect node port)]
    (-> (call! connection "braft.CliService/get_leader" {:group_id "Atomic"}) :leader_id (str/split #":") first)))
