(ns ^:no-doc qnemesis.link
  "One run's connection to the server. A background thread streams the history
  and asks for decisions, keeping every batch until it is acknowledged. Another
  wakes it when a trigger fires.

  Only `open!` and `finish!` do I/O on the caller's thread, or wait. The rest is
  for Jepsen's interpreter, and touches nothing but memory."
  (:require [qnemesis.backlog :as backlog]
            [qnemesis.http :as http]
            [qnemesis.text :as text]
            [qnemesis.wire :as wire])
  (:import (java.io IOException)
           (java.util.concurrent ConcurrentLinkedQueue Semaphore TimeUnit)
           (java.util.concurrent.atomic AtomicLong)))

(set! *warn-on-reflection* true)

(def ^:private poll-ms 100)
(def ^:private armed-poll-ms 10)
(def ^:private batch-ops 5000)
(def ^:private max-warnings 20)

(defrecord Link [settings run strategy log
                 ^ConcurrentLinkedQueue ops ^AtomicLong clock ^Semaphore alarm
                 ;; An atom that the two threads share.
                 status
                 ;; These belong to whoever holds the backlog's lock.
                 backlog ^AtomicLong op-count ^AtomicLong batch-count write-op])

;; For the interpreter's thread

(defn advance!
  "Says that every op up to this time has been recorded."
  [^Link link time]
  (.lazySet ^AtomicLong (.clock link) (long time)))

(defn- wake! [link]
  (.release ^Semaphore (:alarm link)))

(defn record!
  "Queues a history op. The server hears of a nemesis op at once, as its next
  decision may be waiting for it."
  [^Link link op]
  (.add ^ConcurrentLinkedQueue (.ops link) op)
  (when (identical? :nemesis (:process op))
    (wake! link)))

(defn offer!
  "Replaces the offers, each a map of :id, :op, :heals? and perhaps :undoes. While more
  are on their way, no decision is asked for before the test's time is `due`."
  ([link offers] (offer! link offers nil))
  ([link offers due]
   (let [[before] (swap-vals! (:status link) assoc :offers offers :offers-due due)]
     (when (and (:offers-due before) (not due))
       (wake! link)))))

(defn rest!
  "Says whether the test has stopped taking faults."
  [link resting?]
  (when-not (= resting? (:resting? @(:status link) false))
    (swap! (:status link) assoc :resting? resting?)
    (wake! link)))

(defn decline!
  "Tells the server that a decision won't be run."
  [link id]
  (swap! (:status link) assoc :declined id)
  (wake! link))

(defn decision
  "The server's standing decision, if any: its :op, and the :offer id if it chose an offer."
  [link]
  (:decision @(:status link)))

(defn preferred
  "The op that a replay wants to be offered next, if any."
  [link]
  (:preferred @(:status link)))

(defn speed
  "How many times faster than written the test's own generator should run."
  [link]
  (:speed @(:status link) 1))

(defn lost?
  "Whether the server has kept us waiting too long. This is judged by the clock,
  so that a server that hangs is as lost as one that died."
  [link]
  (when-let [since (:waiting-since @(:status link))]
    (< (* 1e9 (:patience (:settings link))) (- (System/nanoTime) (long since)))))

;; For the link's own thread

(defn warn!
  "Logs a warning, and keeps it for the results."
  [link message]
  (let [message (text/one-line message)]
    ((:log link) message)
    (swap! (:status link) update :warnings
           #(if (< (count %) max-warnings) (conj % message) %))))

(defn- post! [link route body]
  (http/post! (:settings link) (str "/v1/runs/" (:run link) route) body))

(defn- keep-batch!
  "Adds to the backlog. After one batch is lost so are the rest, since a history
  with a gap would mislead the server."
  [{:keys [backlog status ^AtomicLong batch-count] :as link} text]
  (when-not (:cut-short? @status)
    (try (backlog/add! backlog text)
         (.incrementAndGet batch-count)
         (catch IOException e
           (swap! status assoc :cut-short? true)
           (warn! link (str "no room for the history that the server lacks (" (ex-message e)
                            "); it won't get the rest, and the test's own generator takes over"))))))

(defn- seal-batch!
  "Moves queued ops to the backlog as one batch of text, and returns how many."
  [{:keys [^ConcurrentLinkedQueue ops write-op ^AtomicLong op-count] :as link}]
  (let [out (StringBuilder.)
        n   (long (loop [n 0]
                    (if-let [op (when (< n (long batch-ops)) (.poll ops))]
                      (do (write-op out (.getAndIncrement op-count) op)
                          (recur (inc n)))
                      n)))]
    (when (pos? n)
      (keep-batch! link (str out)))
    n))

(defn- send-batch! [link [number body]]
  (try (post! link (str "/ops?batch=" number) body)
       (catch clojure.lang.ExceptionInfo e
         ;; Sending such a batch again would only hold up the rest for good.
         (if (contains? #{400 413 422} (:status (ex-data e)))
           (warn! link (str "the server refused batch " number " of the history (" (ex-message e) ")"))
           (throw e)))))

(defn- flush-ops!
  "Sends every op recorded so far. Those that arrive during a long catch-up go to
  the backlog, where they can't fill the heap."
  [{:keys [backlog ^ConcurrentLinkedQueue ops ^AtomicLong batch-count] :as link}]
  (locking backlog
    (while (= batch-ops (seal-batch! link)))
    (doseq [number (range (- (.get batch-count) (backlog/size backlog)) (.get batch-count))]
      (send-batch! link [number (backlog/oldest backlog)])
      (backlog/remove-oldest! backlog)
      (while (<= batch-ops (.size ops))
        (seal-batch! link)))))

(defn- next-request [time {:keys [offers declined resting?]}]
  (cond-> {:time time}
    resting?     (assoc :resting? true)
    declined     (assoc :declined declined)
    (seq offers) (assoc :offers (for [{:keys [op heals? undoes]} offers]
                                  (cond-> {:f (wire/plain (:f op)), :value (wire/plain (:value op))}
                                    heals? (assoc :heals? true)
                                    undoes (assoc :undoes (wire/plain undoes)))))))

(defn- heard
  "The status after a reply to a request that was made from `asked`."
  [status asked {:keys [op offer prefer speed triggers wait-until]}]
  (let [id (:decision op)]
    (cond-> (-> status
                (dissoc :waiting-since :failing?)
                (assoc :armed-until (when (seq triggers) wait-until), :preferred prefer))
      (and (number? speed) (pos? speed))
      (assoc :speed speed)

      (= (:declined asked) (:declined status))
      (dissoc :declined)

      (not= id (-> status :decision :op :decision))
      (assoc :decision
             (when op
               (cond-> {:op op}
                 ;; After a failure, the position may refer to a request whose reply was lost.
                 offer (assoc :offer (when-not (:failing? asked)
                                       (:id (nth (:offers asked) offer nil))))))))))

(defn- ask! [link time asked]
  (swap! (:status link) heard asked (post! link "/next" (wire/edn (next-request time asked))))
  (when (:failing? asked)
    (warn! link (format "the server was back at %.1f s, and has the history so far" (/ time 1e9)))))

(defn- exchange! [{:keys [status ^AtomicLong clock] :as link}]
  (let [time (.get clock)]
    (when-not (neg? time)
      (swap! status update :waiting-since #(or % (System/nanoTime)))
      (flush-ops! link)
      (let [{:keys [cut-short? failing? offers-due] :as asked} @status]
        (cond cut-short? nil
              (and offers-due (< time offers-due) (not failing?)) (swap! status dissoc :waiting-since)
              :else (ask! link time asked))))))

(defn- rest-ms
  "While triggers are armed, the time that the server asked to be called at is kept more closely."
  [{:keys [status ^AtomicLong clock]}]
  (if-let [until (:armed-until @status)]
    (-> (- until (.get clock)) (quot 1000000) inc (min poll-ms) (max armed-poll-ms))
    poll-ms))

(defn- pump! [{:keys [status ^Semaphore alarm ^AtomicLong clock] :as link}]
  (while (not (:stopped? @status))
    (try (exchange! link)
         (catch Exception e
           (when-not (:failing? (first (swap-vals! status assoc :failing? true)))
             (warn! link (format "lost the server at %.1f s (%s); retrying, and after %s s the test's own generator takes over"
                                 (/ (.get clock) 1e9) (ex-message e) (:patience (:settings link)))))))
    (.tryAcquire alarm (long (rest-ms link)) TimeUnit/MILLISECONDS)
    (.drainPermits alarm)))

(defn- await-strikes!
  "A trigger that fires is disarmed, so a change in the armed triggers may mean that a strike is ready."
  [{:keys [settings run status] :as link}]
  (loop [version 0]
    (when-not (:stopped? @status)
      ;; It is for pump! to report a lost server.
      (let [latest (try (:version (http/get! settings (str "/v1/runs/" run "/triggers?after=" version)))
                        (catch IOException _ nil))]
        (cond (nil? latest)         (Thread/sleep (long poll-ms))
              (not= version latest) (wake! link))
        (recur (long (or latest version)))))))

(defn- spawn! [^Runnable task]
  (doto (Thread. task "qnemesis") (.setDaemon true) (.start)))

;; The ends of a run

(defn- create-run! [settings setup]
  (let [fail  (fn [what]
                (throw (ex-info (str "qnemesis: " (text/one-line what)) {:type :qnemesis/no-server, :url (:url settings)})))
        reply (try (http/post! settings "/v1/runs" (wire/edn setup))
                   (catch clojure.lang.ExceptionInfo e
                     (fail (if (:status (ex-data e))
                             (str "the server at " (:url settings) " refused the run (" (ex-message e) ")")
                             (str "no server at " (:url settings) " (" (ex-message e)
                                  "). Start one with `qnemesis serve`, or set QNEMESIS_URL.")))))]
    (if (string? (:run reply))
      (text/printable reply)
      (fail (str (:url settings) " is not a qnemesis server")))))

(defn open!
  "Starts a run, or throws. `log` takes the text of a warning."
  [settings setup log]
  (let [chosen (into (select-keys settings [:name :strategy :seed :fault-rate])
                     (for [[option seconds] (select-keys settings [:recovery-limit :shortest-hold :longest-hold])]
                       [option (long (* 1e9 seconds))]))
        reply  (create-run! settings (merge setup (wire/plain chosen)))
        link   (->Link settings (:run reply) (keyword (:strategy reply)) log
                       (ConcurrentLinkedQueue.) (AtomicLong. -1) (Semaphore. 0)
                       (atom {:warnings []})
                       (backlog/backlog) (AtomicLong.) (AtomicLong.) (wire/op-writer))]
    (spawn! #(pump! link))
    (when (:triggers? setup)
      (spawn! #(await-strikes! link)))
    link))

(defn stop!
  "Stops asking for decisions."
  [link]
  (swap! (:status link) assoc :stopped? true)
  (wake! link))

(defn findings
  "Those that the server has made so far, as far as it says so at once."
  [{:keys [settings run]}]
  (let [reply (promise)]
    (spawn! #(deliver reply (try (:findings (http/get! settings (str "/v1/runs/" run)))
                                 (catch java.io.IOException _ nil))))
    (deref reply 1000 nil)))

(defn- explanation-first
  "Jepsen prints the results in the order of their keys."
  [finding]
  (apply array-map (mapcat identity (sort-by #({:explanation 0, :reproduce 1, :blamed 2, :in-force 3} (key %) 4) finding))))

(defn- deliver-verdict! [link verdict document]
  (while (not (realized? document))
    (try (flush-ops! link)
         (let [verdict (assoc verdict :warnings (:warnings @(:status link)))]
           (deliver document (post! link "/finish" (wire/edn verdict))))
         (catch Exception e
           (swap! (:status link) assoc :finish-error (ex-message e))
           (Thread/sleep (long poll-ms)))))
  (let [backlog (:backlog link)]
    (locking backlog (backlog/clear! backlog))))

(defn finish!
  "Sends the rest of the history and the verdict, trying for :finish-timeout
  seconds at most. Returns what the test's results should say of the run."
  [{:keys [settings status] :as link} verdict]
  (stop! link)
  (let [document (promise)]
    (spawn! #(deliver-verdict! link verdict document))
    (deref document (long (* 1000 (:finish-timeout settings))) nil)
    (deliver document nil)
    (when-not @document
      (warn! link (str "the server didn't get the verdict, and may lack part of the history ("
                       (:finish-error @status "no reply") ")")))
    (let [document (text/printable @document)]
      (merge {:run (:run link), :url (:url settings), :strategy (:strategy link)
              :delivered? (and (some? document) (not (:cut-short? @status)))
              :verdict (when-not (:cut-short? @status) (keyword (:verdict document)))
              :warnings (vec (distinct (concat (:warnings @status) (:warnings document))))}
             (cond-> (select-keys document [:seed :ops :steps :states :findings])
               (:findings document) (update :findings #(mapv explanation-first %)))))))
