(ns suite.redisraft.module
  "The user's build of RedisRaft. It has had no release, and in mid-2022 both its
  settings and its status moved to Redis's own commands, so the file says which it takes."
  (:require [clojure.java.io :as io]
            [clojure.string :as str]))

(set! *warn-on-reflection* true)

(defn- refuse [problem]
  (throw (IllegalArgumentException.
          (str problem " Build redisraft.so from https://github.com/RedisLabs/redisraft, and pass it as --binary PATH."))))

(defn inspect
  "A module's :path, whether it takes its settings as :arguments?, and its :status-command."
  [path]
  (when-not (some-> path io/file .isFile)
    (refuse (if path (str path " is not a file.") "RedisRaft has no package.")))
  (let [contents (slurp path :encoding "ISO-8859-1")
        has?     #(str/includes? contents (str % "\0"))]
    (when-not (has? "raft.cluster")
      (refuse (str path " is not a RedisRaft module.")))
    {:path           path
     :arguments?     (has? "raft-log-max-file-size")
     :status-command (if (has? "raft.info") ["RAFT.INFO"] ["INFO" "raft"])}))

(defn settings
  "What follows --loadmodule PATH on Redis's command line. `log-bytes` is nil for the default."
  [module address log-bytes]
  (if (:arguments? module)
    (cond-> [(str "addr=" address)] log-bytes (conj (str "raft-log-max-file-size=" log-bytes)))
    (cond-> ["--raft.addr" address] log-bytes (conj "--raft.log-max-file-size" log-bytes))))
