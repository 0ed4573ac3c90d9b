(ns suite.redis.wire
  "Redis's protocol, RESP2, for commands and replies in ASCII."
  (:require [suite.failure :as failure]
            [suite.socket :as socket])
  (:import (java.io DataInputStream)))

(set! *warn-on-reflection* true)

(def redis-port 6379)
(def sentinel-port 26379)

(def group
  "The name by which the sentinels know the primary."
  "jepsen")

(defn- line [^DataInputStream in]
  (let [text (apply str (take-while #(not= \return %) (repeatedly #(char (.readUnsignedByte in)))))]
    (.readByte in)
    text))

(defn- read-reply [^DataInputStream in]
  (let [kind (char (.readUnsignedByte in))
        head (line in)]
    (case kind
      \+ head
      \: (parse-long head)
      ;; Redis refuses a command, as with READONLY or LOADING, before running it.
      \- (throw (failure/definite head))
      \$ (when-not (= "-1" head)
           (let [text (byte-array (parse-long head))]
             (.readFully in text)
             (line in)
             (String. text "UTF-8")))
      \* (vec (repeatedly (parse-long head) #(read-reply in))))))

(defn call! [connection & words]
  (let [request (apply str "*" (count words) "\r\n"
                       (for [word (map str words)] (str "$" (count word) "\r\n" word "\r\n")))]
    (socket/exchange! connection (.getBytes ^String request "UTF-8") read-reply)))

(defn ask
  "One command, on a connection of its own."
  [host port & words]
  (with-open [connection (socket/connect host port)]
    (apply call! connection words)))
