(ns qnemesis.agent-test
  (:require [clojure.test :refer [are deftest is]]
            [qnemesis.agent :as agent]
            [qnemesis.config :as config]
            [qnemesis.tunnel :as tunnel])
  (:import (clojure.lang ExceptionInfo)
           (java.io IOException)))

(deftest the-variable-adds-to-the-option
  (are [option variable expected]
       (= expected (agent/options (config/settings {:agent option} {"QNEMESIS_AGENT" variable})))
    nil             nil                   nil
    true            nil                   {}
    nil             "1"                   {}
    {:process "db"} "true"                {:process "db"}
    {:process "db"} "false"               nil
    {:process "db"} "{:functions [\"f\"]}" {:process "db", :functions ["f"]}))

(deftest a-bad-option-is-refused
  (doseq [variable ["yes" "{:process" "{:proces \"db\"}" "{:token \"t\"}"]]
    (is (thrown-with-msg? ExceptionInfo #"QNEMESIS_AGENT must be true, false or a map with any of"
                          (config/settings {} {"QNEMESIS_AGENT" variable})))))

(def ^:private node
  {:nodes ["n1" "n2"], :log-files (constantly {"/db.log" "db.log"}), :executable #(str "/bin/" %)})

(deftest a-node-is-asked-for-what-the-options-leave-out
  (is (= {:node "n1", :nodes ["n1" "n2"], :packets true, :logs ["/db.log"]}
         (agent/node-config {:program "/q"} {:node "n1"} node)))
  (is (= {:nodes ["n1" "n2"], :packets false, :logs [], :process "db", :binaries ["/bin/db"]
          :functions ["/a\\.b/"], :silence ["x+"]}
         (agent/node-config {:packets false, :logs [], :process "db", :functions #"a\.b", :silence [#"x+"]} {} node))))

(deftest logs-are-paths-or-a-map's-entries-in-any-order
  (are [files] (= #{"/a.log" "/b.log"} (set (:logs (agent/node-config {} {} (assoc node :log-files (constantly files))))))
    ["/a.log" "/b.log"]
    #{"/a.log" "/b.log"}
    {"/a.log" "a", "/b.log" "b"}
    (concat ["/a.log"] {"/b.log" "b"})
    (concat {"/a.log" "a"} ["/b.log"])))

(deftest a-library-is-found-by-its-name
  (let [memory-map (constantly (str "7f00-7f01 r--p 00000000 00:1f 7   /lib/libraftish.so\n"
                                    "7f01-7f02 r-xp 00000000 00:1f 8   /my lib/libraft.so.2.0.0\n"))
        binaries   #(:binaries (agent/node-config % {} (assoc node :memory-map memory-map)))]
    (is (= ["/my lib/libraft.so.2.0.0" "/bin/x"] (binaries {:process "db", :binaries ["libraft" "/bin/x"]})))
    (is (thrown-with-msg? ExceptionInfo #"db has loaded no libuv" (binaries {:process "db", :binaries "libuv"})))
    (is (thrown-with-msg? ExceptionInfo #"needs a :process" (binaries {:binaries "libraft"})))))

(deftest the-program-must-suit-the-nodes
  (is (re-matches #"[0-9a-f]{64}" (:sha256 (agent/program {} {"QNEMESIS_BIN" "/bin/sh"}))))
  (are [options text] (thrown-with-msg? ExceptionInfo text (agent/program options {"PATH" "/nowhere"}))
    {}                       #"set QNEMESIS_BIN"
    {:program "/nowhere"}    #"is not a file"
    {:program "/etc/passwd"} #"GOOS=linux"))

(deftest problems-are-read
  (is (= ["a \"b\" <c>" "[d]"]
         (agent/problems "{\"sources\":[],\"problems\":[\"a \\\"b\\\" \\u003cc>\",\"[d]\"]}"))))

(deftest the-database-is-read-from-the-ready-line-or-the-log
  (are [line expected] (= expected (agent/database line))
    "{\"sources\":[],\"database\":\"/a \\\"b\\\"\",\"problems\":[\"c\"]}" "/a \"b\""
    "{\"sources\":[],\"problems\":[]}"                                    nil
    "time=\"now\" level=info msg=\"the database is /bin/db, which\""      "/bin/db, which"))

(deftest only-loopback-needs-a-tunnel
  (is (every? tunnel/loopback? ["http://127.0.0.1:5000" "http://LOCALHOST" "http://[::1]:1/q"]))
  (is (not-any? tunnel/loopback? ["http://control:5000" "http://127.example.com" "http://10.0.0.1"])))

(deftest a-tunnel-reports-its-port-and-its-end
  (let [lost   (promise)
        tunnel (tunnel/open! "http://localhost/q" ["sh" "-c" "echo Allocated port 7 for you; echo bye"] lost)]
    (is (= "http://127.0.0.1:7/q" (:url tunnel)))
    (is (re-find #"bye" (deref lost 60000 ""))))
  (is (thrown-with-msg? IOException #"denied" (tunnel/open! "http://localhost" ["sh" "-c" "echo denied >&2"] nil))))
