(ns suite.etcd.grpc
  "Just enough of HTTP/2 to make one gRPC call many times at once. The JSON gateway
  is too slow for a burst."
  (:require [suite.failure :as failure]
            [suite.socket :as socket])
  (:import (java.io Closeable DataInputStream)))

(set! *warn-on-reflection* true)

(def ^:private types {:data 0, :headers 1, :reset 3, :settings 4, :window-update 8})
(def ^:private end-stream 1)
(def ^:private end-headers 4)

(defn- big-endian [size n]
  (for [i (reverse (range size))] (bit-shift-right n (* 8 i))))

(defn- frame [type flags stream payload]
  (concat (big-endian 3 (count payload)) [(types type) flags] (big-endian 4 stream) payload))

(defn- short-text [text] (cons (count text) (map int text)))

(defn- headers
  "As literals, which need no table."
  [host path]
  (mapcat (fn [[k v]] (concat [0] (short-text k) (short-text v)))
          [[":method" "POST"] [":scheme" "http"] [":authority" host] [":path" path] ["content-type" "application/grpc"]]))

(def ^:private preface
  (concat (map int "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
          (frame :settings 0 0 [])
          (frame :window-update 0 0 (big-endian 4 1000000000))))

(defn- await-replies
  "A call that succeeds has a message before its stream ends."
  [calls ^DataInputStream in]
  (loop [ended 0, answered 0]
    (if (< ended (long calls))
      (let [head  (.readInt in)
            type  (bit-and head 0xff)
            flags (.readUnsignedByte in)]
        (.skipNBytes in (+ 4 (bit-shift-right head 8)))
        (recur (cond-> ended (or (= type (types :reset)) (and (= type (types :headers)) (odd? flags))) inc)
               (cond-> answered (= type (types :data)) inc)))
      (when (< answered (long calls))
        (throw (failure/indefinite :refused))))))

(defn repeat-call!
  "Makes waves of calls, each of the same protobuf message. The messages, with five bytes
  more for each, must fit in the 64 KiB that a connection may send unasked."
  [host port path message {:keys [waves size]}]
  (let [head (vec (headers host path))
        body (vec (concat [0] (big-endian 4 (count message)) message))
        call #(concat (frame :headers end-headers % head) (frame :data end-stream % body))
        send (fn [connection data read] (socket/exchange! connection (byte-array (map unchecked-byte data)) read))]
    (with-open [^Closeable connection (socket/open host port #(doto % (send preface (constantly nil))))]
      (doseq [streams (take waves (partition size (iterate #(+ 2 %) 1)))]
        (send connection (mapcat call streams) #(await-replies size %))))))
