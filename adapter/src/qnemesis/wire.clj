(ns ^:no-doc qnemesis.wire
  "Writes what the server is sent. It is always plain EDN of bounded size,
  whatever a test puts in its ops and however it has set Clojure's printer."
  (:require [clojure.string :as str])
  (:import (java.util HashMap)))

(set! *warn-on-reflection* true)

(def ^:private max-depth 8)
(def ^:private max-items 256)
(def ^:private max-chars 4000)

(defn- shorten [^String s]
  (if (< max-chars (count s))
    (str (subs s 0 max-chars) "...")
    s))

(defn- readable-name? [x]
  (every? #(re-matches #"[A-Za-z*!_?<>=][\w*+!?<>=.-]*" %)
          (remove nil? [(namespace x) (name x)])))

(defn plain
  "Returns x as data that any EDN reader accepts. An object gives only its
  class's name, since its printed form may hold credentials."
  ([x] (plain x max-depth))
  ([x depth]
   (let [inner #(plain % (dec depth))
         items (comp (take max-items) (map inner))]
     (cond (or (nil? x) (boolean? x) (int? x)) x
           (string? x)  (shorten x)
           (ident? x)   (if (readable-name? x) x (shorten (str x)))
           (number? x)  (if (Double/isFinite (double x)) (double x) (str x))
           (zero? depth) "..."
           (map? x)     (into {} (comp (take max-items) (map #(mapv inner %))) x)
           (set? x)     (into #{} items x)
           (coll? x)    (into [] items x)
           :else        (.getName (class x))))))

(defn alike?
  "Whether two forms are the same to the server, which can't tell :kill from \"kill\"."
  [a b]
  (let [spelling #(if (keyword? %) (str (symbol %)) %)]
    (= (spelling (plain a)) (spelling (plain b)))))

(defn- printed ^String [x length level]
  (binding [*print-length* length, *print-level* level, *print-meta* false
            *print-dup* false, *print-readably* true, *print-namespace-maps* false]
    ;; Clojure escapes these two characters in a way that EDN doesn't have.
    (str/replace (pr-str x) #"\\[\\fb]" #(if (= "\\\\" %) % " "))))

(defn edn
  "Prints plain data in full."
  ^String [x]
  (printed x nil nil))

(defn op-writer
  "Returns a function, for one thread, that appends an op to a StringBuilder.
  Clients' values and the text of errors stay behind: the server uses neither."
  []
  (let [keywords (HashMap.)
        text     (fn [x] (edn (plain x)))
        ;; This runs five times for every op, on the cores that Jepsen is using.
        put      (fn [^StringBuilder out ^String label x]
                   (.append out label)
                   (cond (int? x)     (.append out (long x))
                         (keyword? x) (.append out ^String (or (.get keywords x)
                                                               (doto (text x) (->> (.put keywords x)))))
                         :else        (.append out ^String (text x))))]
    (fn [^StringBuilder out index op]
      (put out "{:index " index)
      (put out " :time " (long (:time op)))
      (put out " :type " (:type op))
      (put out " :process " (:process op))
      (put out " :f " (:f op))
      (when (= :nemesis (:process op))
        (put out " :value " (:value op))
        (some->> (:decision op) (put out " :decision ")))
      (when (or (:error op) (:exception op))
        (.append out " :error true"))
      (.append out "}\n"))))

(defn excerpt
  "Prints the start of each part, for people to read."
  [parts]
  (shorten (str/join " " (map #(printed (plain %) 12 5) parts))))
