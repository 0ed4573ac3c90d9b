(ns suite.store-test
  (:require [byte-streams]
            [clojure.test :refer [deftest is]]
            [jepsen.store.format :as format]
            [suite.store :as store])
  (:import (java.io File)))

(deftest jepsen-reads-a-store-that-was-begun-by-the-shortcut
  (let [file (doto (File/createTempFile "test" ".jepsen") .deleteOnExit)]
    (with-redefs [byte-streams/transfer (fn [& _] (throw (AssertionError. "the shortcut wasn't taken")))]
      (store/quicken!)
      (with-open [out (format/open file)]
        (format/write-initial-test! out {:name "kept"})))
    (with-open [in (format/open file)]
      (is (= "kept" (:name (format/read-test in)))))))
