(ns qnemesis.symlinks-test
  (:require [clojure.java.io :as io]
            [clojure.test :refer [deftest is]]
            [jepsen.store :as store]
            [jepsen.util :as util]
            [qnemesis.jepsen.symlinks]))

(deftest tests-in-one-folder-race-for-a-link
  (let [tests (for [worker (range 4)] {:name "rivals", :start-time (str worker)})]
    (run! #(store/path! % "jepsen.log") tests)
    (dorun (util/real-pmap #(dotimes [_ 300] (store/update-symlink! % ["current"])) tests))
    (is (.exists (io/file store/base-dir "current")))))
