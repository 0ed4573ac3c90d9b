(ns suite.resp
  "Redis's protocol, RESP2, for commands and replies in ASCII."
  (:require [suite.failure :as failure]
            [suite.socket :as socket])
  (:import (java.io DataInputStream)))

(set! *warn-on-reflection* true)

(defn- line [^DataInputStream in]
  (let [text (apply str (take-while #(not= \return %) (repeatedly #(char (.readUnsignedByte in)))))]
    (.readByte in)
    text))

(defn- read-reply [refusal? ^DataInputStream in]
  (let [kind (char (.readUnsignedByte in))
        head (line in)]
    (case kind
      \+ head
      \: (parse-long head)
      \- (throw (if (refusal? head) (failure/definite head) (failure/indefinite head)))
      \$ (when-not (= "-1" head)
           (let [text (byte-array (parse-long head))]
             (.readFully in text)
             (line in)
             (String. text "UTF-8")))
      \* (vec (repeatedly (parse-long head) #(read-reply refusal? in))))))

(defn call!
  "Sends a command, and returns its reply. An error is a definite failure if (refusal? its-text)."
  [refusal? connection & words]
  (let [request (apply str "*" (count words) "\r\n"
                       (for [word (map str words)] (str "$" (count word) "\r\n" word "\r\n")))]
    (socket/exchange! connection (.getBytes ^String request "UTF-8") #(read-reply refusal? %))))
