(ns ^:no-doc qnemesis.backlog
  "A queue of texts that takes a fixed amount of heap, however long it grows: what
  doesn't fit waits in a temporary file. For one thread at a time."
  (:import (java.io EOFException IOException)
           (java.nio ByteBuffer)
           (java.nio.channels FileChannel)
           (java.nio.file Files OpenOption StandardOpenOption)
           (java.nio.file.attribute FileAttribute)
           (java.util ArrayDeque)))

(set! *warn-on-reflection* true)

(def ^:private limits
  "In bytes."
  {:memory (* 4 1024 1024), :disk (* 4 1024 1024 1024)})

(def ^:private no-file
  "The file's :filed texts lie from :start to :end, each after its length."
  {:file nil, :filed 0, :start 0, :end 0})

(defn backlog
  "An empty backlog. Whatever is in memory is older than whatever is in the file."
  []
  {:limits limits, :memory (ArrayDeque.), :state (volatile! (assoc no-file :held 0))})

(defn size [{:keys [^ArrayDeque memory state]}]
  (+ (.size memory) (:filed @state)))

(defn- temporary-file
  "Only its owner can read it, and it goes when the process does."
  []
  (FileChannel/open (Files/createTempFile "qnemesis-" ".ops" (make-array FileAttribute 0))
                    (into-array OpenOption [StandardOpenOption/READ StandardOpenOption/WRITE
                                            StandardOpenOption/DELETE_ON_CLOSE])))

(defn- append! [{:keys [limits state]} ^bytes text]
  (let [record (ByteBuffer/wrap (-> (ByteBuffer/allocate (+ Integer/BYTES (alength text)))
                                    (.putInt (alength text))
                                    (.put text)
                                    .array))
        start  (long (:end @state))
        end    (+ start (.capacity record))]
    (when (< (long (:disk limits)) end)
      (throw (IOException. (str "it is over " (:disk limits) " bytes"))))
    (let [^FileChannel file (:file (vswap! state update :file #(or % (temporary-file))))]
      (while (.hasRemaining record)
        (.write file record (+ start (.position record)))))
    (vswap! state #(-> % (assoc :end end) (update :filed inc)))))

(defn add!
  "Adds a text. If there is no room, throws IOException and keeps what it had."
  [{:keys [limits ^ArrayDeque memory state] :as backlog} ^String text]
  (let [encoded (.getBytes text "UTF-8")
        held    (+ (:held @state) (alength encoded))]
    (if (and (zero? (:filed @state)) (<= held (:memory limits)))
      (do (.add memory encoded)
          (vswap! state assoc :held held))
      (append! backlog encoded))))

(defn- read-at ^bytes [^FileChannel file position length]
  (let [buffer (ByteBuffer/allocate length)]
    (while (.hasRemaining buffer)
      (when (neg? (.read file buffer (+ (long position) (.position buffer))))
        (throw (EOFException. "the backlog's file was cut short"))))
    (.array buffer)))

(defn- first-length [{:keys [file start]}]
  (.getInt (ByteBuffer/wrap (read-at file start Integer/BYTES))))

(defn oldest
  "The oldest text. The backlog must not be empty."
  [{:keys [^ArrayDeque memory state]}]
  (let [{:keys [file start]} @state
        ^bytes encoded (or (.peek memory) (read-at file (+ start Integer/BYTES) (first-length @state)))]
    (String. encoded "UTF-8")))

(defn clear!
  "Empties the backlog, and deletes its file."
  [{:keys [^ArrayDeque memory state]}]
  (.clear memory)
  (some-> ^FileChannel (:file @state) .close)
  (vreset! state (assoc no-file :held 0)))

(defn remove-oldest! [{:keys [^ArrayDeque memory state] :as backlog}]
  (if-let [^bytes encoded (.poll memory)]
    (vswap! state update :held - (alength encoded))
    (if (= 1 (:filed @state))
      (clear! backlog)
      (vswap! state #(-> % (update :start + Integer/BYTES (first-length %)) (update :filed dec))))))
