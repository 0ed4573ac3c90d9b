(ns ^:no-doc qnemesis.jepsen.agent
  "Runs `qnemesis agent` on each node, for as long as the test's nemesis is set up.
  By then the database's binary and logs exist, and its teardown hasn't begun."
  (:require [clojure.string :as str]
            [clojure.tools.logging :as log]
            [jepsen.control :as c]
            [jepsen.db :as db]
            [jepsen.nemesis :as nemesis]
            [jepsen.os :as os]
            [qnemesis.agent :as agent]
            [qnemesis.chooser :as chooser]
            [qnemesis.link :as link]
            [qnemesis.stock :as stock]
            [qnemesis.text :as text]
            [qnemesis.tunnel :as tunnel]
            [qnemesis.wire :as wire])
  (:import (java.io IOException)
           (java.nio.file Files)
           (java.nio.file.attribute FileAttribute)))

(set! *warn-on-reflection* true)

(def ^:private folder "/opt/qnemesis")
(def ^:private program-file (str folder "/qnemesis"))
(def ^:private config-file (str folder "/agent.edn"))
(def ^:private pid-file (str folder "/agent.pid"))

(def ^:private reach-advice
  (str "Nodes must be able to reach the server: start it with QNEMESIS_TOKEN set and --listen on an address "
       "that they can reach, and give that URL as QNEMESIS_URL, or as the agent's :server."))

(defn- shell! [& script]
  (c/exec :sh :-c (apply str script)))

(defn- reason
  "Jepsen's own message for a failed command is a page long."
  [e]
  (str/trim (str (or (not-empty (:err (ex-data e))) (ex-message e)))))

(defn- install!
  "Uploads the program, unless the node has it from before or, as in the lab, shares the control node's files."
  [{:keys [path sha256]}]
  (let [installed? #(str/starts-with? (shell! % "; sha256sum " program-file " || true") sha256)]
    (when-not (or (installed? (str "mkdir -p " folder " && chmod 700 " folder " || exit"))
                  (installed? (str "rm -f " program-file "; cp " (c/escape path) " " program-file)))
      (c/upload path program-file)
      (c/exec :chmod :+x program-file))))

(defn- upload-config!
  "As a private file, because it holds the token: Jepsen prints a failed command's arguments and input."
  [config]
  (let [local (.toFile (Files/createTempFile "qnemesis" ".edn" (make-array FileAttribute 0)))]
    (try (spit local (wire/edn config))
         (c/upload (.getPath local) config-file)
         (finally (.delete local)))))

(defn- proc-file
  "A path in /proc of the oldest process with a name, or with a path's last part."
  [process file]
  (let [kernel-name (apply str (take 15 (peek (str/split process #"/"))))
        pid         (shell! "pgrep -ox " (c/escape kernel-name) " || true")]
    (when (str/blank? pid)
      (throw (IOException. (str "no process named " process " is running; give the paths of the agent's :binaries"))))
    (str "/proc/" pid "/" file)))

(defn- executable [process]
  (if (str/starts-with? process "/")
    process
    (c/exec :readlink (proc-file process "exe"))))

(defn- open-tunnel!
  "Returns the server's URL as the node sees it."
  [{:keys [tunnels link]} test node url]
  (let [lost   #(link/warn! link (str "the tunnel for the agent on " node " closed early (" % ")"))
        tunnel (try (tunnel/open! url (tunnel/command url node (:ssh test)) lost)
                    (catch IOException e
                      (throw (IOException. (str "the server is on loopback, and no tunnel to it could be made ("
                                                (ex-message e) "). " reach-advice)))))]
    (swap! tunnels conj tunnel)
    (when (and (not (:token (:settings link)))
               (re-find (re-pattern (format "(?m)^ *\\d+: 0+:%04X 0+:0000 0A" (:port tunnel)))
                        (shell! "cat /proc/net/tcp /proc/net/tcp6 || true")))
      (throw (IOException. (str "its sshd has GatewayPorts on, so a tunnel would open the server to the "
                                "network. Start the server with QNEMESIS_TOKEN set."))))
    (:url tunnel)))

(defn- node-config [{:keys [options link] :as fleet} test node]
  (let [{:keys [url token]} (:settings link)
        node-name (chooser/node-name node)
        server    (or (:server options) (if (tunnel/loopback? url) (open-tunnel! fleet test node-name url) url))]
    (agent/node-config options
                       (cond-> {:server server, :run (:run link), :node node-name} token (assoc :token token))
                       {:nodes      (map chooser/node-name (:nodes test))
                        :log-files  #(when (satisfies? db/LogFiles (:db test)) (db/log-files (:db test) test node))
                        :executable executable
                        :memory-map #(c/exec :cat (proc-file % "maps"))})))

(def ^:private stop-script
  (str "[ ! -e " pid-file " ] || " program-file " agent stop --pid-file " pid-file))

(defn- log-database! [node description]
  (log/info "qnemesis: the database on" (chooser/node-name node) "is" (text/one-line description)))

(defn- start-node!
  "Returns nil, or why the agent didn't start."
  [fleet test node]
  (try (c/su (install! (:program fleet))
             (upload-config! (node-config fleet test node))
             (let [ready (shell! "trap 'rm -f " config-file "' EXIT; " stop-script "; "
                                 program-file " agent --detach --pid-file " pid-file " --config " config-file)]
               (log/info "qnemesis: the agent is ready:" (text/one-line ready))
               (if-let [found (agent/database ready)]
                 (log-database! node found)
                 (when (agent/finds-database? (:options fleet)) (swap! (:searching fleet) conj node)))
               ;; The agent itself tells the server, which puts them among the run's warnings.
               (doseq [problem (agent/problems ready)]
                 (log/warn (str "qnemesis: the agent on " (chooser/node-name node) ": " (text/one-line problem))))))
       (catch Exception e
         (let [why (reason e)]
           (cond-> why (str/includes? why "reaching run") (str "\n" reach-advice))))))

(defn- stop-node!
  "Also says what an agent chose, if it was ready before the database was."
  [{:keys [link searching]} _test node]
  (try (c/su (shell! stop-script)
             (when (@searching node)
               (some->> (agent/database (shell! "grep -a 'the database is ' " pid-file ".log | tail -n 1"))
                        (log-database! node))))
       (catch Exception e
         (link/warn! link (str "the agent on " (chooser/node-name node) " may still be running (" (reason e) ")")))))

(defn- stop!
  "Stops the agents, if they are running, and waits for their last events."
  [running]
  (locking running
    (when-let [{:keys [test tunnels hook] :as fleet} (first (reset-vals! running nil))]
      (try (c/on-nodes test (partial stop-node! fleet))
           (finally
             (run! tunnel/close! @tunnels)
             (try (.removeShutdownHook (Runtime/getRuntime) hook)
                  (catch IllegalStateException _ "the JVM is shutting down already")))))))

(defn- start!
  "Starts an agent on every node, or on none."
  [running fleet test]
  (locking running
    (let [hook  (Thread. ^Runnable (bound-fn* #(stop! running)))
          fleet (reset! running (assoc fleet :test test, :tunnels (atom []), :searching (atom #{}), :hook hook))]
      (.addShutdownHook (Runtime/getRuntime) hook)
      (when-let [[node why] (first (filter val (c/on-nodes test (partial start-node! fleet))))]
        (stop! running)
        (agent/fail! "no agent on " (chooser/node-name node) ": " why)))))

(defn- observed-nemesis [inner start stop]
  (-> (reify
        nemesis/Nemesis
        (setup! [_ test]
          (start test)
          (observed-nemesis (nemesis/setup! inner test) start stop))
        (invoke! [_ test op] (nemesis/invoke! inner test op))
        (teardown! [_ test]
          (try (stop) (finally (nemesis/teardown! inner test))))

        nemesis/Reflection
        (fs [_] (nemesis/fs inner)))
      (stock/transparent inner)))

(defn- stopping-os
  "Jepsen doesn't tear a nemesis down if its own setup, or a client's, fails."
  [inner stop]
  (reify os/OS
    (setup! [_ test node] (os/setup! inner test node))
    (teardown! [_ test node]
      (try (stop) (finally (os/teardown! inner test node))))))

(defn- dummy? [test]
  (get (:ssh test) :dummy? c/*dummy*))

(defn wanted?
  "Whether the test will have agents. One with a dummy remote has no nodes to put them on."
  [test settings]
  (boolean (and (agent/options settings) (not (dummy? test)))))

(defn ignored
  "A warning if the settings ask for agents that the test can't have."
  [test settings]
  (when (agent/options settings)
    (some->> (cond (dummy? test)        "the test's remote is a dummy, with no nodes to run it on"
                   (:schedule settings) "a :schedule is played with no server for it to report to")
             (str ":agent is on, but no agent ran: "))))

(defn attach
  "Gives a test its agents, if the seat's settings ask for them."
  [test {:keys [settings session]}]
  (if-not (wanted? test settings)
    test
    (let [options (agent/options settings)
          fleet   {:options options, :program (agent/program options (System/getenv))}
          running (atom nil)
          start   #(when-let [link (and (wanted? % settings) (:link @session))] (start! running (assoc fleet :link link) %))
          stop    #(stop! running)]
      (-> test
          (update :nemesis #(observed-nemesis (or % nemesis/noop) start stop))
          (update :os stopping-os stop)))))
