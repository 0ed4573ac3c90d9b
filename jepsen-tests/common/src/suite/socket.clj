(ns suite.socket
  "TCP for databases whose protocol is simple enough to speak directly. Drivers
  retry, and a write that is applied twice looks like a bug in the database."
  (:require [suite.failure :as failure])
  (:import (java.io BufferedInputStream Closeable DataInputStream IOException)
           (java.net InetAddress InetSocketAddress Socket SocketTimeoutException)))

(set! *warn-on-reflection* true)

(def ^:private timeout-millis 1000)

(defn ip [node]
  (.getHostAddress (InetAddress/getByName node)))

(defrecord Connection [^Socket socket in]
  Closeable
  (close [_] (.close socket)))

(defn connect ^Closeable [^String host port]
  (let [socket (Socket.)]
    (try (doto socket
           (.setTcpNoDelay true)
           (.setSoTimeout timeout-millis)
           (.connect (InetSocketAddress. host (int port)) timeout-millis))
         (->Connection socket (DataInputStream. (BufferedInputStream. (.getInputStream socket))))
         (catch IOException _
           (.close socket)
           (throw (failure/definite :no-connection))))))

(defn open
  "Connects, and returns (greet connection). Closes the connection if that throws."
  ^Closeable [host port greet]
  (let [connection (connect host port)]
    (try (failure/without-effect (greet connection))
         (catch Throwable e
           (.close connection)
           (throw e)))))

(defn exchange!
  "Sends a request, and returns (read-reply stream). After a failure the connection
  must be closed, or a late reply would be taken for the next one."
  [{:keys [^Socket socket in]} ^bytes request read-reply]
  (try (.write (.getOutputStream socket) request)
       (read-reply in)
       (catch SocketTimeoutException _ (throw (failure/indefinite :timeout)))
       (catch IOException _ (throw (failure/indefinite :connection-lost)))))
