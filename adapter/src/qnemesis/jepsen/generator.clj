(ns ^:no-doc qnemesis.jepsen.generator
  "The generators that the adapter puts in a test. They run on the interpreter's
  thread, and do no I/O. They are types rather than records because Jepsen prints
  a test's records to its log, and the settings hold the token.

  Both share a seat: a map of the :generator taken over, its package's :perf, the
  :settings, and a :session atom that holds the run in progress."
  (:require [clojure.string :as str]
            [clojure.tools.logging :as log]
            [jepsen.generator :as gen]
            [qnemesis.chooser :as chooser]
            [qnemesis.declared :as declared]
            [qnemesis.ending :as ending]
            [qnemesis.link :as link]
            [qnemesis.pace :as pace]
            [qnemesis.player :as player]
            [qnemesis.shape :as shape]
            [qnemesis.stock :as stock]))

(set! *warn-on-reflection* true)

(def ^:private glance-nanos
  "The longest that the interpreter may sleep before it looks for a decision. Every look costs a wake-up."
  25000000)

(defn- world [test ctx]
  {:now    (:time ctx)
   :op     (fn [g time] (gen/op g test (assoc ctx :time time)))
   :update (fn [g time event] (gen/update g test (assoc ctx :time time) event))
   :later  future-call
   :clock  #(System/nanoTime)
   :effect #(stock/effect (:nemesis test) %1 %2)})

(defn- nemesis-context [ctx]
  (gen/on-threads-context #{:nemesis} ctx))

(defn- nemesis-world [test ctx]
  (world test (nemesis-context ctx)))

(defn- nemesis-free? [ctx]
  (boolean (some #{:nemesis} (gen/free-threads ctx))))

(defn session
  "The state of one run. Its decisions come from a :link or, with no server, a :player."
  [{:keys [link player]} chooser]
  {:link    link
   :player  (some-> player volatile!)
   :chooser (volatile! chooser)
   :clock   (volatile! pace/start)
   :lull    (volatile! nil)
   ;; Whether Chosen was asked for an op, when it was last :heard, and the :wrappers around it.
   :asked?  (volatile! false)
   :place   (volatile! nil)
   :ending  (volatile! nil)
   ;; The :length of the run and the Instant at which it :began, once it has ended.
   :ended   (volatile! nil)})

(defn- current [seat]
  (or @(:session seat)
      (throw (ex-info (str "qnemesis: this generator is running outside a test that the adapter started. "
                           "Pass the finished test map through qnemesis.jepsen/wrap-test, and don't "
                           "replace its :os afterwards.")
                      {:type :qnemesis/not-started}))))

(defn- publish!
  "Keeps the chooser's new state, and passes on to the link what has changed."
  [{:keys [link chooser]} after]
  (let [before @chooser]
    (vreset! chooser after)
    (when (and link (or (not (identical? (:strands before) (:strands after))) (some :job (:strands after))))
      (link/offer! link (chooser/offers after) (chooser/offers-due after)))
    (when (and link (not= (:declined before) (:declined after)))
      (link/decline! link (:declined after)))
    after))

(defn- nap
  "An op that does nothing, and stays out of the history."
  [ctx nanos]
  (gen/fill-in-op {:type :sleep, :value 0, :time (+ (:time ctx) nanos)} ctx))

(defn- propose! [{:keys [link player chooser] :as session} world]
  (publish! session
            (if link
              (-> (chooser/prefer @chooser (link/preferred link))
                  (chooser/propose world (link/decision link) (link/lost? link)))
              (let [[player' chooser'] (player/propose @player @chooser world)]
                (vreset! player player')
                chooser'))))

(deftype Lull [chooser decision ^long until])

(defn- lull?
  "Whether there was nothing to run a moment ago, and nothing has changed. Jepsen
  asks after every client op, which is too often to think afresh."
  [session decision now]
  (when-let [^Lull lull @(:lull session)]
    (and (< (long now) (.until lull))
         (identical? decision (.decision lull))
         (identical? @(:chooser session) (.chooser lull)))))

(deftype Chosen [session]
  gen/Generator
  (op [this test ctx]
    (vreset! (:asked? session) true)
    ;; A nap that is always just ahead never runs. Unlike :pending it lets a time
    ;; limit expire, and keeps the interpreter from sleeping until a slow client's op.
    (let [idle     (nap ctx glance-nanos)
          decision (some-> (:link session) link/decision)]
      (cond (identical? :pending idle)           [:pending this]
            (lull? session decision (:time ctx)) [idle this]
            :else
            (let [chooser (propose! session (world test ctx))]
              (if-let [op (:op (:proposal chooser))]
                [(gen/fill-in-op op ctx) this]
                (when-not (chooser/done? chooser)
                  (vreset! (:lull session) (Lull. chooser decision (:time idle)))
                  [idle this]))))))
  ;; The Observer reports events instead, since `mix` and others swallow them.
  (update [this _ _ _] this))

(defn- scaled [ctx clock]
  (assoc ctx :time (pace/scaled-time clock (:time ctx))))

(deftype Paced [session gen]
  gen/Generator
  (op [_ test ctx]
    (let [clock (vswap! (:clock session) pace/at-speed (:time ctx) (link/speed (:link session)))]
      (when-let [[op gen'] (gen/op gen test (scaled ctx clock))]
        [(if (= :pending op) op (pace/real-op clock (:time ctx) op))
         (Paced. session gen')])))
  (update [_ test ctx event]
    (Paced. session (gen/update gen test (scaled ctx @(:clock session)) event))))

(defn- server-chooses? [session]
  (not (contains? #{:jepsen :jepsen-matched} (:strategy (:link session)))))

(deftype Placeholder [seat]
  gen/Generator
  (op [this test ctx]
    (let [session (current seat)]
      (cond (server-chooses? session)
            ;; A time limit starts with the first op that runs under it.
            (let [op (nap ctx 0)]
              [op (if (identical? :pending op) this (Chosen. session))])

            (= :jepsen-matched (:strategy (:link session)))
            (gen/op (Paced. session (:generator seat)) test ctx)

            :else (gen/op (:generator seat) test ctx))))
  (update [this _ _ _] this))

(defn placeholder
  "Stands for the seat's generator until the run's strategy is known."
  [seat]
  (Placeholder. seat))

(defn unprepared
  "A test's generator without the wrapper that `jepsen.core/prepare-test` adds, as
  it does in `test-all`. Jepsen before 0.3.3 has no such class."
  [generator]
  (if (= "jepsen.util.Forgettable" (some-> generator class .getName))
    @generator
    generator))

(defn seats
  "The seats of the placeholders that can be seen in a generator."
  [generator]
  ;; Placeholders hash by identity. A seat can't be hashed: its generator may be endless.
  (map #(.seat ^Placeholder %)
       (distinct (shape/find-all #(instance? Placeholder %) generator))))

(defn- chosen? [g]
  (instance? Chosen g))

(defn- observe! [{:keys [chooser ending place] :as session} gen test ctx event]
  ;; Offers change first: the server must not see a completion with stale ones.
  (when (and (identical? :nemesis (:process event)) (server-chooses? session))
    (let [before @chooser
          done?  (nemesis-free? ctx)
          after  (publish! session (chooser/observe before (nemesis-world test ctx) event done?))]
      (when done?
        (vswap! ending ending/observe event before after))
      (vswap! place assoc :active (:time ctx))
      (when (:ours? (:running (if done? before after)))
        (vswap! place assoc :wrappers (rest (first (shape/paths chosen? gen))) :heard (:time ctx)))))
  (some-> (:link session) (link/record! event)))

(defn- faults-over?
  "Whether Chosen's time is up, given the op that the whole generator has just come up with. Where
  no time limit can be seen, it shows in that Chosen's naps have stopped getting through."
  [{:keys [asked? place chooser]} now op]
  (when (and (map? op) (or @asked? (chooser/done? @chooser)))
    (vswap! place assoc :heard now))
  (let [{:keys [wrappers heard]} @place]
    (or (nil? op)
        (some-> (shape/cutoff wrappers) (<= (+ now glance-nanos)))
        (< (+ heard ending/own-healing-nanos) now))))

(defn- test-may-heal?
  "Whether to let the test go on for now, as its own healing is due."
  [{:keys [place]} now [op gen']]
  (let [{:keys [wrappers active]} @place
        since (max active (or (shape/cutoff wrappers) 0))]
    (cond (nil? op) false
          (or (= :log (:type op)) (and (= :nemesis (:process op)) (not= :sleep (:type op)))) true
          (not (shape/nemesis-next? chosen? gen')) false
          (= :sleep (:type op)) (vswap! place assoc :active (+ (:time op) (long (* 1e9 (:value op)))))
          :else (< now (+ since ending/own-healing-nanos)))))

(defn- as-chosen
  "Fills in an op of ours, and takes it through the wrappers that would have changed it."
  [{:keys [place]} test ctx op]
  (let [maps (filter #(= :Map (shape/kind %)) (:wrappers @place))]
    (first (gen/op (reduce #(assoc %2 :gen %1) op maps) test (nemesis-context ctx)))))

(defn- healing!
  "What must come before the generator's `result` while a fault of ours stands: an op, :pending or nil."
  [{:keys [chooser ending] :as session} test ctx result over?]
  (cond (:given-up? @ending) nil

        (not (nemesis-free? ctx)) (when-not result :pending)

        over?
        (let [advance!              #(vswap! ending % @chooser (nemesis-world test ctx))
              {:keys [op waiting?]} (cond (not (:prepared? (advance! ending/prepare)))      @ending
                                          (not (test-may-heal? session (:time ctx) result)) (advance! ending/step))]
          (cond op       (do (vswap! chooser assoc :proposal {:op op})
                             (as-chosen session test ctx op))
                waiting? :pending))))

(defn- unhealed
  "A warning if a run has ended with faults of ours that the test has a way to heal."
  [session]
  (when-let [fs (and @(:ended session) (seq (ending/unhealed @(:chooser session))))]
    (str "the test ended before these faults could be healed: " (str/join " " (map pr-str fs)))))

(defn- failed-draw
  "Only the log gets the exception's text, which may hold credentials."
  [session]
  (when-let [e (some :threw (:strands @(:chooser session)))]
    (log/warn e "qnemesis: the test's generator threw")
    (str "the test's generator threw " (.getName (class e)) ", and that part of it offered nothing until it stopped; see jepsen.log")))

(defn warnings
  "What the end of a run shows about the test's generator."
  [session]
  (keep #(% session) [unhealed failed-draw]))

(defn- span [ctx]
  {:began (.minusNanos (java.time.Instant/now) (:time ctx)), :length (:time ctx)})

(deftype Observer [seat gen]
  gen/Generator
  (op [this test ctx]
    (let [session (current seat)
          _       (vreset! (:asked? session) false)
          result  (gen/op gen test ctx)
          judged? (and (:heard @(:place session)) (nemesis-free? ctx))
          over?   (and judged? (boolean (faults-over? session (:time ctx) (first result))))
          healing (when (chooser/owes? @(:chooser session)) (healing! session test ctx result over?))]
      (when-let [link (:link session)]
        (link/advance! link (:time ctx))
        ;; A later phase may have faults again, under a time limit of its own.
        (when judged? (link/rest! link (and over? (not @(:asked? session))))))
      (cond healing [healing this]
            result  [(nth result 0) (Observer. seat (nth result 1))]
            :else   (do (vswap! (:ended session) #(or % (span ctx))) nil))))
  (update [_ test ctx event]
    (case (:type event)
      (:sleep :log) nil
      (observe! (current seat) gen test ctx event))
    (Observer. seat (gen/update gen test ctx event))))

(defn observer
  "Wraps a whole test's generator, the only place that sees the whole history."
  [seat generator]
  (Observer. seat generator))

(defn declared
  "What the test says of its own ops."
  [seat test]
  (declared/declared (:settings seat) (concat (:perf seat) (:nemeses (:plot test)))))

(defn- rewritten?
  "Whether the test passes the placeholder's ops through something that may change them."
  [test]
  (let [ours? #(or (instance? Observer %) (instance? Placeholder %))
        within (fn within [g]
                 (some (fn [[found & wrappers]]
                         (or (some shape/rewrites? wrappers)
                             (and (instance? Observer found) (within (.gen ^Observer found)))))
                       (shape/paths ours? g)))]
    (within (unprepared (:generator test)))))

(defn discover
  "A chooser for the seat's generator."
  [seat test]
  (chooser/chooser (:generator seat) (:nodes test)
                   (assoc (declared seat test) :ineffective (:ineffective (:settings seat)))
                   (cond-> (nemesis-world test (gen/context test))
                     (rewritten? test) (assoc :effect (constantly nil)))))
