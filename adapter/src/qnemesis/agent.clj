(ns ^:no-doc qnemesis.agent
  "What the :agent option means: the program to upload, and each node's settings."
  (:require [clojure.edn :as edn]
            [clojure.java.io :as io]
            [clojure.string :as str]
            [clojure.walk :as walk]
            [qnemesis.text :as text])
  (:import (java.io File)
           (java.security MessageDigest)
           (java.nio.file Files)
           (java.util.regex Pattern)))

(set! *warn-on-reflection* true)

(def ^:private list-keys [:logs :binaries :functions :silence :nodes])

(def option-keys
  "The adapter's :program, and those of the agent's settings that a test may give."
  (into (sorted-set :program :server :packets :files :socket :process :find-process :annotations :sources
                    :max-rate :crash-patterns)
        list-keys))

(defn option? [x]
  (or (boolean? x) (and (map? x) (every? (set option-keys) (keys x)))))

(defn parse-option
  "Reads the option from a variable's text, or returns nil."
  [text]
  (try (let [form (edn/read-string text)]
         (get {0 false, 1 true} form form))
       (catch RuntimeException _ nil)))

(defn merge-options
  "The environment's option over the test's. Turning the agent on keeps the test's map."
  [given overriding]
  (cond (not (and (map? given) overriding)) overriding
        (map? overriding)                   (merge given overriding)
        :else                               given))

(defn options
  "The agent's options as a map, or nil if it is off."
  [{:keys [agent]}]
  (if (true? agent) {} (or agent nil)))

(defn fail! [& words]
  (throw (ex-info (text/printable (apply str "qnemesis: " words)) {:type :qnemesis/agent-failed})))

(defn program
  "Finds the executable for the nodes, and returns its :path and :sha256."
  [options env]
  (let [on-path    (for [folder (str/split (get env "PATH" "") (re-pattern File/pathSeparator))
                         :let [file (io/file folder "qnemesis")]
                         :when (.isFile file)]
                     file)
        ^File file (io/file (or (not-empty (:program options)) (not-empty (get env "QNEMESIS_BIN")) (first on-path)
                                (fail! "the agent needs the qnemesis program: put it on PATH, or set QNEMESIS_BIN")))
        _          (when-not (.isFile file) (fail! "the agent's program, " file ", is not a file"))
        content    (Files/readAllBytes (.toPath file))]
    (when-not (= (map int "\u007fELF") (take 4 content))
      (fail! file " is not a Linux executable. Build one for the nodes with GOOS=linux, and give it as the agent's :program"))
    {:path   (.getCanonicalPath file)
     :sha256 (format "%064x" (BigInteger. 1 (.digest (MessageDigest/getInstance "SHA-256") content)))}))

(defn- as-list [x]
  (if (coll? x) (vec x) [x]))

(defn- with-plain-patterns
  "The agent takes a regular expression as a string, and among functions between slashes."
  [config]
  (let [printed (fn [form around]
                  (walk/postwalk #(if (instance? Pattern %) (str around % around) %) form))]
    (printed (cond-> config (:functions config) (update :functions printed "/")) "")))

(defn- binary-path
  "A name without a folder, such as libraft, stands for a library that the process has loaded."
  [binary process memory-map]
  (cond (str/includes? binary "/") binary
        (nil? process) (fail! "the agent needs a :process in which to look for " binary ", or else its path")
        :else (or (second (re-find (re-pattern (str "(?m) (/(.*/)?" (Pattern/quote binary) "([.-][^/\\n]*)?)$"))
                                   (memory-map process)))
                  (fail! process " has loaded no " binary "; give its path in the agent's :binaries"))))

(defn- log-paths
  "db/log-files gives paths, a map from paths to short names, or a mix of paths and such entries.
  jepsen.db/log-files-map takes all three, but loses a path that comes after an entry."
  [files]
  (distinct (map #(str (if (map-entry? %) (key %) %)) files)))

(defn node-config
  "One node's settings: the options over the defaults, and both under `fixed`.
  `log-files`, `executable` and `memory-map` are functions that ask the node, when there is need."
  [options fixed {:keys [nodes log-files executable memory-map]}]
  (let [options  (into {} (remove (comp nil? val)) (dissoc options :program))
        probing? (or (some-> (:functions options) as-list seq) (:annotations options))
        config   (cond-> (merge {:nodes nodes, :packets true} options fixed)
                   (not (:logs options))
                   (assoc :logs (log-paths (log-files)))

                   (:binaries options)
                   (update :binaries #(for [binary (as-list %)] (binary-path (str binary) (:process options) memory-map)))

                   (and probing? (:process options) (not (:binaries options)))
                   (assoc :binaries (executable (:process options))))]
    (with-plain-patterns (reduce #(update %1 %2 as-list) config (filter config list-keys)))))

(defn database
  "What an agent took for the database, from the line that it prints when it is ready, or from its log."
  [line]
  (some-> (or (re-find #"\"database\":(\"(?:[^\"\\]|\\.)*\")" line) (re-find #"msg=(\"the database is .*\")" line))
          second edn/read-string (str/replace-first #"^the database is " "")))

(defn finds-database?
  "Whether the agent has to work out which process is the database."
  [options]
  (not (or (:process options) (false? (:find-process options)))))

(defn problems
  "The problems in the line of JSON that an agent prints when it is ready."
  [line]
  ;; A JSON array of strings is EDN as well.
  (some-> (re-find #"\"problems\":(\[.*\])" line) second edn/read-string))
