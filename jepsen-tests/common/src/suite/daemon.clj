(ns suite.daemon
  "Runs a database's process on a node. A daemon is a map of :binary and :dir,
  the folder that holds its log, pid file and data.

  Each signal is checked against the process's state: a fault that silently did
  nothing would make a test pass for the wrong reason."
  (:require [jepsen.control :as c]
            [jepsen.control.util :as cu]))

(defn log-file [daemon] (str (:dir daemon) "/log"))
(defn data-dir [daemon] (str (:dir daemon) "/data"))
(defn- pid-file [daemon] (str (:dir daemon) "/pid"))

(defmacro ^:private as-root
  "As c/su, but spares root the sudo, which costs more than most commands do."
  [& body]
  `(binding [c/*sudo* (when-not (= "root" c/*username*) "root")] ~@body))

(defn start!
  "Starts the daemon, unless it is running."
  [daemon & args]
  (as-root (c/exec :mkdir :-p :-m :700 (data-dir daemon))
           (apply cu/start-daemon!
                  {:chdir (:dir daemon), :logfile (log-file daemon), :pidfile (pid-file daemon)}
                  (:binary daemon) args)))

(defn- signal!
  "Sends a signal, and waits until the process is dead or its state matches a
  shell pattern. Returns `result`, or :not-running. Throws after five seconds."
  [daemon signal state result]
  (let [script (str "read -r pid < " (pid-file daemon) " && kill -" signal " $pid || { echo not-running; exit; };"
                    "for _ in $(seq 500); do"
                    "  read -r _ _ state _ < /proc/$pid/stat || state=gone;"
                    "  case $state in gone|" state ") echo " (name result) "; exit;; esac;"
                    "  sleep 0.01;"
                    "done;"
                    "echo \"process $pid is in state $state after SIG" signal "\" >&2; exit 1")]
    (keyword (as-root (c/exec :bash :-c script)))))

(defn kill! [daemon]
  (let [result (signal! daemon "KILL" "Z" :killed)]
    (as-root (c/exec :rm :-f (pid-file daemon)))
    result))

(defn pause! [daemon] (signal! daemon "STOP" "[TZ]" :paused))

(defn resume!
  "Any state will do: SIGCONT can't be refused, and the agent may freeze the process again at once."
  [daemon]
  (signal! daemon "CONT" "*" :resumed))

(defn erase-data!
  "Kills the daemon and removes its data, but not its log."
  [daemon]
  (kill! daemon)
  (as-root (c/exec :rm :-rf (data-dir daemon))))

(defn write-file!
  "Writes a file in the daemon's folder, and returns its path."
  [daemon file-name text]
  (let [path (str (:dir daemon) "/" file-name)]
    (as-root (c/exec :mkdir :-p (:dir daemon))
             (cu/write-file! text path))
    path))

(defn wipe!
  "Kills the daemon and removes its files."
  [daemon]
  (kill! daemon)
  (as-root (c/exec :rm :-rf (:dir daemon))))
