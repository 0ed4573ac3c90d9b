(ns suite.mongodb.wire
  "MongoDB's commands, as OP_MSG. Debian's Java driver is older than transactions, so only its BSON is used."
  (:require [suite.failure :as failure]
            [suite.socket :as socket])
  (:import (java.io DataInputStream)
           (java.net Socket)
           (java.nio ByteBuffer)
           (org.bson BsonBinaryReader BsonBinaryWriter Document)
           (org.bson.codecs DecoderContext DocumentCodec EncoderContext)
           (org.bson.io BasicOutputBuffer)))

(set! *warn-on-reflection* true)

(def ^:private op-msg 2013)

(def ^:private preamble-bytes
  "What lies between a message's length and its document: two ids, the op code, flags and the section's kind."
  17)

(def ^:private ^DocumentCodec codec (DocumentCodec.))

(declare bson)

(defn- document ^Document [entries]
  (reduce (fn [^Document done [k v]] (.append done (name k) (bson v))) (Document.) entries))

(defn- bson [x]
  (cond (map? x)        (document x)
        (sequential? x) (mapv bson x)
        :else           x))

(defn- message [entries]
  (let [out (BasicOutputBuffer.)]
    (doseq [word [0 0 0 op-msg 0]]
      (.writeInt32 out (int word)))
    (.writeByte out 0)
    (.encode codec (BsonBinaryWriter. out) (document entries) (.build (EncoderContext/builder)))
    (.writeInt32 out 0 (.getPosition out))
    (.toByteArray out)))

(defn- read-reply [^DataInputStream in]
  (let [length (Integer/reverseBytes (.readInt in))
        body   (byte-array (- length Integer/BYTES preamble-bytes))]
    (.skipNBytes in preamble-bytes)
    (.readFully in body)
    (.decode codec (BsonBinaryReader. (ByteBuffer/wrap body)) (.build (DecoderContext/builder)))))

(defn send!
  "Returns a command's reply, with strings for keys, even if it is an error. `command` is a name and its value."
  [connection database command options]
  (socket/exchange! connection (message (concat [command [:$db database]] options)) read-reply))

(defn error
  "The name of a reply's error, if it has one. A write's own errors come in a reply that is `ok`."
  [{:strs [ok writeErrors writeConcernError] :as reply}]
  (when-let [{:strs [codeName code]} (if (zero? ok) reply (or (first writeErrors) writeConcernError))]
    (or codeName (str "code " code))))

(defn checked
  "The reply, unless it has an error. Few of those rule out an effect, so none is taken to."
  [reply]
  (when-let [name (error reply)]
    (throw (failure/indefinite name)))
  reply)

(defn ask
  "One command, on a connection of its own."
  [node port database command options]
  (with-open [connection (socket/connect node port)]
    (checked (send! connection database command options))))

(defn administer!
  "A command that sets up the cluster, and so may be slow. Failing because it was done already is no failure."
  [node port database command options]
  (with-open [connection (socket/connect node port)]
    (.setSoTimeout ^Socket (:socket connection) 60000)
    (let [reply (send! connection database command options)]
      (when-not (#{"AlreadyInitialized" "NamespaceExists"} (error reply))
        (checked reply)))))

(defn hello [node port]
  (ask node port "admin" [:isMaster 1] {}))
