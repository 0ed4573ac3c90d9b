(ns qnemesis.origin-test
  (:require [clojure.string :as str]
            [clojure.test :refer [are deftest is]]
            [qnemesis.origin :as origin]))

(deftest secrets-are-left-out
  (are [words without] (= without (origin/redacted words))
    ["--password" "s3 cret" "--rate" "5"]     ["--password" "{secret:PASSWORD}" "--rate" "5"]
    ["--db-password=a b"]                     ["--db-password={secret:PASSWORD}"]
    ["-Daws.secret-key=x" "PGPASSWORD=y"]     ["-Daws.secret-key={secret:SECRET_KEY}" "PGPASSWORD={secret:PASSWORD}"]
    ["mongodb://ann:x@n1/db?token=y&w=1"]     ["mongodb://ann:{secret:PASSWORD}@n1/db?token={secret:TOKEN}&w=1"]
    ["sh" "-c" "lein run --api-key 'a b' -w"] ["sh" "-c" "lein run --api-key {secret:API_KEY} -w"]
    ["--token-file" "t" "--bypass" "1"]       ["--token-file" "t" "--bypass" "1"]
    ["--ssh-private-key" "id" "--keys" "3"]   ["--ssh-private-key" "id" "--keys" "3"]))

(deftest the-outer-command-is-the-one-to-repeat
  (is (= {:folder "/my tests", :command ["env" "QNEMESIS_AGENT=true" "./run" "" "--password" "{secret:PASSWORD}"]}
         (dissoc (origin/of {} {"QNEMESIS_COMMAND" (str/join "\u001f" ["/my tests" "./run" "" "--password" "x"])
                                "QNEMESIS_AGENT"   "true"
                                "QNEMESIS_TOKEN"   "y"})
                 :versions))))

(deftest otherwise-it-is-leiningens-or-the-jvms
  (is (= ["lein" "run" "test" "-w" "set"] (:command (origin/of {:argv ["test" "-w" "set"]} {"LEIN_VERSION" "2.11"}))))
  (let [command (:command (origin/of {} {}))]
    (is (str/ends-with? (first command) "java"))
    (is (= ["clojure.main" "-m" "qnemesis.harness"] (take 3 (drop-while #(not= "clojure.main" %) command))))))
