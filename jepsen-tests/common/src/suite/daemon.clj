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
  "Starts the daemon, unless it is running. Healing asks that of every node, so it is checked by one cheap command."
  [daemon & args]
  (as-root
   (if (= "running" (c/exec* "read -r pid <" (pid-file daemon) "&& [ /proc/$pid/exe -ef" (c/escape (:binary daemon)) "] && echo running"
                             "|| mkdir -p -m 700" (data-dir daemon)))
     :already-running
     (apply cu/start-daemon!
            {:chdir (:dir daemon), :logfile (log-file daemon), :pidfile (pid-file daemon)}
            (:binary daemon) args))))

(defn- signal!
  "Sends a signal, waits until the process is dead or its state matches a shell pattern,
  and then runs a command. Returns `result`, or :not-running. Throws after five seconds."
  [daemon signal state result then]
  (let [finish #(str then "; echo " (name %) "; exit;")
        script (str "read -r pid < " (pid-file daemon) " && kill -" signal " $pid || { " (finish :not-running) " };"
                    "tries=0; while [ $((tries += 1)) -le 500 ]; do"
                    "  read -r _ _ state _ < /proc/$pid/stat || state=gone;"
                    "  case $state in gone|" state ") " (finish result) "; esac;"
                    "  sleep 0.01;"
                    "done;"
                    "echo \"process $pid is in state $state after SIG" signal "\" >&2; exit 1")]
    (keyword (as-root (c/exec* script)))))

(defn kill! [daemon]
  (signal! daemon "KILL" "Z" :killed (str "rm -f " (pid-file daemon))))

(defn pause! [daemon] (signal! daemon "STOP" "[TZ]" :paused ":"))

(defn resume!
  "Any state will do: SIGCONT can't be refused, and the agent may freeze the process again at once."
  [daemon]
  (signal! daemon "CONT" "*" :resumed ":"))

(defn erase-data!
  "Kills the daemon and removes its data, but not its log. The folder stays, as it may be
  a disk of its own, and is synced, so that no power loss brings the data back."
  [daemon]
  (kill! daemon)
  (let [folder (data-dir daemon)]
    (as-root (c/exec :mkdir :-p :-m :700 folder
                     c/&& :find folder :-mindepth 1 :-delete
                     c/&& :sync :--file-system folder))))

(defn write-file!
  "Writes a file in the daemon's folder, and returns its path. It is synced, for a power loss to spare it."
  [daemon file-name text]
  (let [path (str (:dir daemon) "/" file-name)]
    (as-root (c/exec :mkdir :-p (:dir daemon))
             (cu/write-file! text path)
             (c/exec :sync path))
    path))

(defn wipe!
  "Kills the daemon and removes its files."
  [daemon]
  (kill! daemon)
  (as-root (c/exec :rm :-rf (:dir daemon))))
