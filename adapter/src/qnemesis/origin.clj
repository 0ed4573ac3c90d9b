(ns ^:no-doc qnemesis.origin
  "How this test was started, less its secrets, so that a finding can say how to replay it."
  (:require [clojure.java.io :as io]
            [clojure.string :as str])
  (:import (java.lang ProcessHandle ProcessHandle$Info)
           (java.lang.management ManagementFactory)))

(set! *warn-on-reflection* true)

(def ^:private kept-variables
  "Those that change how the test runs, and that a replay doesn't set."
  ["JEPSEN_CLASSPATH" "JAVA_HOME" "JVM_OPTS" "QNEMESIS_AGENT" "QNEMESIS_HEALING" "QNEMESIS_IDLE" "QNEMESIS_ONE_SHOT"
   "QNEMESIS_INEFFECTIVE" "QNEMESIS_RECOVERY_LIMIT"])

(def ^:private secret-name
  "(?i)((?<![a-z])pass|pass(?:word|wd|phrase)|secret|token|credentials?|(?:api|access|secret|license)[-_.]?key)")

(defn- placeholder [name]
  (str "{secret:" (str/replace (str/upper-case name) #"[-.]" "_") "}"))

(defn- without-secrets
  "Takes them out of flags, settings and URLs, also inside a script for a shell."
  [word]
  (-> word
      (str/replace (re-pattern (str secret-name "(=|\"?:? +)(\"[^\"]*\"|'[^']*'|[^\\s&]+)"))
                   (fn [[_ name separator]] (str name separator (placeholder name))))
      (str/replace #"(://[^/\s:@]*:)[^/\s]+@" (str "$1" (placeholder "password") "@"))))

(defn redacted [words]
  (mapv (fn [before word]
          (let [[_ own]      (re-matches (re-pattern (str "(?s)[-\\w.]*?" secret-name "=.*")) word)
                [_ previous] (re-matches (re-pattern (str "-[-\\w.]*?" secret-name)) before)]
            (cond previous (placeholder previous)
                  own      (str (subs word 0 (inc (long (str/index-of word "=")))) (placeholder own))
                  :else    (without-secrets word))))
        (cons "" words) words))

(defn- lein-command
  "Leiningen runs a project in a second JVM, from a file that it then deletes."
  [argv]
  (let [^ProcessHandle parent    (.orElse (.parent (ProcessHandle/current)) nil)
        ^ProcessHandle$Info info (some-> parent .info)
        tasks                    (next (drop-while #(not= "leiningen.core.main" %) (some-> info .arguments (.orElse nil))))]
    (cons "lein" (or tasks (cons "run" argv)))))

(defn- java-command
  "The JVM gives its main's arguments only as one string, so those that are known are taken from elsewhere."
  [argv]
  (let [classpath (System/getProperty "java.class.path")
        line      (System/getProperty "sun.java.command" "")
        tail      (str " " (str/join " " argv))
        argv      (when (str/ends-with? line tail) argv)
        main      (cond-> line argv (subs 0 (- (count line) (count tail))))]
    (concat [(str (io/file (System/getProperty "java.home") "bin" "java"))]
            (.getInputArguments (ManagementFactory/getRuntimeMXBean))
            (if (= main classpath) ["-jar" main] (concat ["-cp" classpath] (str/split main #" ")))
            argv)))

(defn- jepsen-version []
  (some->> (io/resource "META-INF/maven/jepsen/jepsen/pom.properties") slurp (re-find #"(?m)^version=(.*)") second (str "Jepsen ")))

(defn of
  "A command of ours that starts the test says so in QNEMESIS_COMMAND: the folder and then the words, between unit separators."
  [{:keys [argv version]} env]
  (let [argv             (seq (or argv *command-line-args*))
        [folder & words] (if-let [told (not-empty (get env "QNEMESIS_COMMAND"))]
                           (str/split told #"\x1f" -1)
                           (cons (System/getProperty "user.dir")
                                 (if (get env "LEIN_VERSION") (lein-command argv) (java-command argv))))
        settings         (remove (set words) (for [name kept-variables :when (get env name)] (str name "=" (get env name))))]
    {:folder   folder
     :command  (redacted (map str (concat (when (seq settings) (cons "env" settings)) words)))
     :versions (filterv some? [(when (string? version) (str "the database " version)) (jepsen-version)
                               (str "Clojure " (clojure-version)) (str "Java " (System/getProperty "java.version"))])}))
