(ns suite.store
  "Saves the seconds that Jepsen takes to write the first six bytes of its store. It gives them
  to byte-streams, which tries every chain of conversions from a string to a file before it writes."
  (:require [byte-streams])
  (:import (java.nio.channels FileChannel)
           (java.nio.charset StandardCharsets)))

(set! *warn-on-reflection* true)

(defn- with-shortcut [transfer]
  (fn [& [source sink options :as args]]
    (if (and (string? source) (instance? FileChannel sink) (= {:close? false} options))
      (let [buffer (.encode StandardCharsets/UTF_8 ^String source)]
        (while (.hasRemaining buffer)
          (.write ^FileChannel sink buffer)))
      (apply transfer args))))

(defn quicken!
  "The bytes written are the same."
  []
  (alter-var-root #'byte-streams/transfer with-shortcut))
