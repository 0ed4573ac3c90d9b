(ns qnemesis.cases.logs-test
  "Which logs an agent follows. This needs a lab host."
  (:require [clojure.string :as str]
            [clojure.test :refer [deftest is]]
            [jepsen.control :as c]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.store :as store]
            [qnemesis.cases.parts :as parts]
            [qnemesis.jepsen :as qnemesis]))

(defn run-with-mixed-logs
  "db/LogFiles names a log and a binary file by strings, and another log by a map's entry. Each log gets a panic."
  []
  (let [db   (reify
               db/DB
               (setup! [_ _ _] (c/exec :truncate :-s 0 "/opt/listed.log" "/opt/data.bin" "/opt/mapped.log"))
               (teardown! [_ _ _])
               db/LogFiles
               (log-files [_ _ _] (concat ["/opt/listed.log" "/opt/data.bin"] {"/opt/mapped.log" "mapped.log"})))
        work (for [command ["head -c 500000 /dev/urandom >>/opt/data.bin"
                            "printf 'panic: in the listed log\\033[2J\\007\\n' >>/opt/listed.log"
                            "echo 'panic: in the mapped log' >>/opt/mapped.log"
                            "true"]]
               [(gen/sleep 2) {:f :shell, :value command}])]
    (-> (parts/toy-test {:db db, :seconds 60, :work work, :client (parts/client-that #(c/exec :sh :-c (:value %2)))})
        parts/in-lab
        (qnemesis/wrap-test (parts/options {:agent {:packets false}}))
        jepsen/run!)))

(deftest each-log's-panic-is-found-and-stays-text
  (let [done      (run-with-mixed-logs)
        summaries (map :summary (:findings (parts/outcome done)))]
    (doseq [log ["listed" "mapped"]]
      (is (some #(str/includes? % log) summaries) (pr-str summaries)))
    (is (not (re-find #"[\u0007\u001b]" (slurp (store/path done "jepsen.log")))))))
