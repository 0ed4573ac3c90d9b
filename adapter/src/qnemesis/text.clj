(ns ^:no-doc qnemesis.text
  "Text from a node or the server goes to the test's terminal and log, where it must stay text."
  (:require [clojure.string :as str]
            [clojure.walk :as walk]))

(set! *warn-on-reflection* true)

(defn- spelled-out [^String text pattern]
  (str/replace text pattern #(format "\\u%04x" (int (first %)))))

(defn one-line
  "Spells out whatever could move the cursor, reorder the text, or start a line of the log."
  [text]
  (spelled-out (str text) #"[\p{Cc}\u2028-\u202e\u2066-\u2069&&[^\t]]"))

(defn printable
  "As `one-line`, for each string within data that Jepsen will print. Its printer escapes newlines itself."
  [data]
  (walk/postwalk #(if (string? %) (str/join "\n" (map one-line (str/split % #"\n" -1))) %) data))
