(ns ^:no-doc qnemesis.logged
  "Reads the nodes' logs in the store folder: for the lines around a finding, and for the times of the
  crashes that Jepsen's log-file-pattern checker saw, since it gives only a node and a line."
  (:require [clojure.java.io :as io]
            [clojure.string :as str]
            [qnemesis.wire :as wire])
  (:import (java.io File IOException)
           (java.time DateTimeException Duration LocalDateTime ZoneId ZonedDateTime)
           (java.time.format DateTimeFormatter)
           (java.util Locale)))

(set! *warn-on-reflection* true)

(def ^:private stamp #"(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d{1,9}))?(Z|[+-]\d\d:?\d\d)?")
(def ^:private redis-stamp #"\d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d\.\d{3}")
(def ^:private redis-format (DateTimeFormatter/ofPattern "dd MMM yyyy HH:mm:ss.SSS" Locale/ENGLISH))

(def ^:private particulars
  "What differs between repeats of a crash. An offset such as +0x7904 is all that tells two apart in a stripped binary."
  #"(?<![+0-9a-fx])(?:0x)?[0-9a-f]*[0-9][0-9a-f]*")

(def ^:private lines-beside "A moment has so many lines from each log on either side." 8)
(def ^:private reach-nanos 2000000000)
(def ^:private max-moments 32)
(def ^:private crash-nanos "Matches that come closer together are of one crash." 500000000)
(def ^:private max-line-chars 400)
(def ^:private launch-words "start-daemon!'s own line, whose arguments and environment can be secret." " Jepsen starting ")

(defn- latest-instant
  "The latest moment that a line's timestamp can stand for. With no zone, it is in this machine's."
  [line]
  (try (let [[_ year month day time fraction zone] (re-find stamp line)]
         (some-> (if year
                   (LocalDateTime/parse (str year "-" month "-" day "T" time "." (or fraction "999")))
                   (when-let [text (re-find redis-stamp line)] (LocalDateTime/parse text redis-format)))
                 (as-> local (.atZone ^LocalDateTime local (if zone (ZoneId/of zone) (ZoneId/systemDefault))))
                 (as-> zoned (.toInstant ^ZonedDateTime zoned))))
       (catch DateTimeException _ nil)))

(defn- logs-of [folder node]
  (filter #(.isFile ^File %) (file-seq (io/file folder node))))

(defn- time-in-run
  "Nil for an instant from a clock that is wrong, or in another zone."
  [{:keys [began length]} instant]
  (let [elapsed (Duration/between began instant)]
    (when (<= 0 (.toMillis elapsed) (quot length 1000000))
      (.toNanos elapsed))))

(defn- dated-lines
  "Each appearance of a `wanted` line, with the first timestamp from there on. A stack dump has none, but the restart that follows it does."
  [logs wanted ^File log]
  (try (with-open [in (io/reader log)]
         (loop [[line & later] (line-seq in), undated [], dated []]
           (let [undated (cond-> undated (wanted line) (conj {:line line}))
                 instant (when (and line (seq undated)) (latest-instant line))]
             (cond (nil? line) (into dated undated)
                   instant     (recur later [] (into dated (map #(assoc % :time (time-in-run logs instant))) undated))
                   :else       (recur later undated dated)))))
       (catch IOException _ nil)))

(defn- appearances
  "A line is dated each time that it comes, or a crash's repeat would seem to begin at its second line."
  [{:keys [folder began] :as logs} node lines]
  (or (when (and folder began) (some #(seq (dated-lines logs (set lines) %)) (logs-of folder node)))
      [{:line (first lines)}]))

(defn- first-lines
  "Leaves out the later lines of one crash, and any that can't be dated apart from the first."
  [[first-line & later :as lines]]
  (cons first-line (for [[before line] (map vector lines later)
                         :when         (and (:time before) (:time line) (< crash-nanos (- (:time line) (:time before))))]
                     line)))

(defn crashes
  "Each sort of crash in a checker's result, as the node that :crashed, a :summary,
  a :time by which it had, and its dated :repeats. `logs` has the store's :folder, the Instant at which the run
  :began, and its :length."
  [logs {:keys [matches]}]
  (let [all (for [[node matches] (when (sequential? matches) (group-by :node (filter #(and (map? %) (string? (:line %))) matches)))
                  :when          (or (string? node) (ident? node))
                  crash          (first-lines (appearances logs (name node) (map :line matches)))]
              {:crashed (name node), :summary (wire/plain (:line crash)), :time (:time crash)})]
    (for [alike (vals (group-by #(str/replace (:summary %) particulars "N") all))
          :let  [[crash & later] (sort-by #(or (:time %) Long/MAX_VALUE) alike)]]
      (assoc crash :repeats (for [again later, :when (:time again)] (assoc again :summary (:summary crash)))))))

(defn- lines-near [logs moments node ^File log]
  (try (with-open [in (io/reader log)]
         (vec (for [line  (line-seq in)
                    :let  [text (subs line 0 (min (count line) max-line-chars))
                           time (some->> (latest-instant text) (time-in-run logs))]
                    :when (and time (not (str/includes? text launch-words))
                               (some #(<= (- time reach-nanos) % (+ time reach-nanos)) moments))]
                {:node node, :time time, :text text})))
       (catch IOException _ nil)))

(defn lines-around
  "The lines of the `logs`' :nodes that are nearest to some times in the run."
  [{:keys [folder began nodes] :as logs} moments]
  (when-let [moments (and folder began (seq (take max-moments moments)))]
    (vec (distinct (for [node   nodes
                         log    (logs-of folder node)
                         :let   [near (lines-near logs moments node log)]
                         moment moments
                         :let   [[before after] (split-with #(< (:time %) moment) near)]
                         line   (concat (take-last lines-beside before) (take lines-beside after))]
                     line)))))
