(ns suite.nats.wire-test
  (:require [clojure.test :refer [deftest is]]
            [suite.nats.wire :as wire])
  (:import (java.io ByteArrayInputStream DataInputStream EOFException)))

(deftest frames-are-read-whole
  (let [text (str "PING\r\n"
                  "MSG a 1 4\r\nx\r\ny\r\n"
                  "MSG b 1 $JS.ACK.c 0\r\n\r\n"
                  "HMSG d 1  16 16\r\nNATS/1.0 503\r\n\r\n\r\n"
                  "MSG e 1 9\r\ncut")
        in   (DataInputStream. (ByteArrayInputStream. (.getBytes text)))]
    (is (= ["PING"
            {:subject "a", :reply nil, :status nil, :body "x\r\ny"}
            {:subject "b", :reply "$JS.ACK.c", :status nil, :body ""}
            {:subject "d", :reply nil, :status 503, :body ""}]
           (repeatedly 4 #(wire/read-frame in))))
    (is (thrown? EOFException (wire/read-frame in)))))
