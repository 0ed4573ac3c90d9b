(ns suite.logs
  "Checks that need more of a node's log than one line, which is all that Jepsen's log-file-pattern sees."
  (:require [clojure.java.io :as io]
            [jepsen.checker :as checker]
            [jepsen.store :as store])
  (:import (java.io File)))

(set! *warn-on-reflection* true)

(defn checker
  "Invalid if (wrong? lines) holds of any node's log."
  [wrong? log-name]
  (reify checker/Checker
    (check [_ test _ _]
      (let [nodes (filterv (fn [node]
                             (let [^File log (store/path test node log-name)]
                               (and (.exists log) (with-open [in (io/reader log)] (wrong? (line-seq in))))))
                           (:nodes test))]
        {:valid? (empty? nodes), :nodes nodes}))))
