(ns ^:no-doc qnemesis.tunnel
  "Lets a node reach a server that listens on the control node's loopback, through
  OpenSSH's remote forwarding. Jepsen's uploads already need that client, and its key."
  (:require [clojure.java.io :as io]
            [clojure.string :as str])
  (:import (java.io IOException)
           (java.net URI)))

(set! *warn-on-reflection* true)

(def ^:private open-timeout-ms 60000)

(defn loopback?
  "Whether a URL means this machine, and so would mean another on a node."
  [url]
  (boolean (re-matches #"(?i)localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]" (str (.getHost (URI. url))))))

(defn command
  "The ssh command, given a Jepsen test's :ssh map. Its `cat` ends with the JVM, however that dies."
  [url node {:keys [username port private-key-path strict-host-key-checking]}]
  (let [uri         (URI. url)
        server-port (if (neg? (.getPort uri)) (.getDefaultPort (.toURL uri)) (.getPort uri))]
    (concat ["ssh" "-T" "-o" "BatchMode=yes" "-o" "ExitOnForwardFailure=yes" "-o" "ControlPath=none"
             "-o" "LogLevel=INFO" "-l" (or username "root")]
            (when port ["-p" (str port)])
            (when private-key-path ["-i" private-key-path])
            (when (contains? #{false :no} strict-host-key-checking) ["-o" "StrictHostKeyChecking=no"])
            ["-R" (str "127.0.0.1:0:" (.getHost uri) ":" server-port) "--" node "cat"])))

(defn close! [tunnel]
  (reset! (:closed? tunnel) true)
  (.destroy ^Process (:process tunnel)))

(defn- listen!
  "Reads what ssh says, to its end. Delivers the port that it was given, or else its complaint."
  [^Process process outcome]
  (let [said (try (reduce (fn [said line]
                            (when-let [[_ port] (re-find #"^Allocated port (\d+)" line)]
                              (deliver outcome (Long/parseLong port)))
                            (vec (take-last 5 (conj said line))))
                          []
                          (line-seq (io/reader (.getInputStream process))))
                  (catch IOException e [(ex-message e)]))]
    (doto (str/join " " said) (->> (deliver outcome)))))

(defn open!
  "Runs a `command`, and returns a tunnel with the :port and :url that lead to the
  server from the node. Calls `on-loss` with the reason if it ends before `close!`."
  [url command on-loss]
  (let [process (-> (ProcessBuilder. ^java.util.List (vec command)) (.redirectErrorStream true) .start)
        tunnel  {:process process, :closed? (atom false)}
        outcome (promise)
        watch   #(let [said (listen! process outcome)]
                   (when (and (number? @outcome) (not @(:closed? tunnel)))
                     (on-loss said)))
        _       (doto (Thread. ^Runnable watch "qnemesis tunnel") (.setDaemon true) (.start))
        port    (deref outcome open-timeout-ms "no answer")
        uri     (URI. url)]
    (when-not (number? port)
      (close! tunnel)
      (throw (IOException. (str "ssh: " port))))
    (assoc tunnel :port port, :url (str (.getScheme uri) "://127.0.0.1:" port (.getRawPath uri)))))
