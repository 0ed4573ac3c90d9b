(ns ^:no-doc qnemesis.logged
  "Crashes that Jepsen's log-file-pattern checker saw. It gives only a node and a
  line, so their times come from the logs in the store folder."
  (:require [clojure.java.io :as io]
            [qnemesis.wire :as wire])
  (:import (java.io File IOException)
           (java.time DateTimeException Duration LocalDateTime ZoneId)))

(set! *warn-on-reflection* true)

(def ^:private stamp #"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d{1,9})?(Z|[+-]\d\d:?\d\d)?")

(defn- latest-instant
  "The latest moment that a line's timestamp can stand for. With no zone, it is in this machine's."
  [line]
  (when-let [[_ day time fraction zone] (re-find stamp line)]
    (try (-> (LocalDateTime/parse (str day "T" time (or fraction ".999")))
             (.atZone (if zone (ZoneId/of zone) (ZoneId/systemDefault)))
             .toInstant)
         (catch DateTimeException _ nil))))

(defn- instant-by
  "The first timestamp from a line on. A stack dump has none, but the restart that follows it does."
  [^File log line]
  (try (with-open [in (io/reader log)]
         (some latest-instant (drop-while #(not= line %) (line-seq in))))
       (catch IOException _ nil)))

(defn- time-by [{:keys [folder began length]} node line]
  (when-let [instant (and folder began
                          (some #(instant-by % line) (filter #(.isFile ^File %) (file-seq (io/file folder node)))))]
    (let [elapsed (Duration/between began instant)]
      ;; Any other is from a clock that is wrong, or in another zone.
      (when (<= 0 (.toMillis elapsed) (quot length 1000000))
        (.toNanos elapsed)))))

(defn crashes
  "The first match on each node in a checker's result, as the node that :crashed, a :summary,
  and a :time by which it had. `logs` has the store's :folder, the Instant at which the run
  :began, and its :length."
  [logs {:keys [matches]}]
  (for [[node [{:keys [line]}]] (when (sequential? matches) (group-by :node (filter map? matches)))
        :when                   (and (or (string? node) (ident? node)) (string? line))]
    {:crashed (name node), :summary (wire/plain line), :time (time-by logs (name node) line)}))
