(ns qnemesis.jepsen
  "Lets a stock Jepsen test take its faults from a qnemesis server. Call either
  `wrap-test` or `wrap-package`, and run the test as before.

  Both take these options. The variables win over them.

    :url             QNEMESIS_URL         the server; http://127.0.0.1:5000
    :strategy        QNEMESIS_STRATEGY    such as :adaptive, :random or :jepsen
    :seed            QNEMESIS_SEED
    :name            QNEMESIS_CAMPAIGN    the campaign; the test's :name
    :fault-rate      QNEMESIS_FAULT_RATE  faults per minute, for the controls
    :token           QNEMESIS_TOKEN
    :agent           QNEMESIS_AGENT       true or a map: observe inside the nodes
    :healing         QNEMESIS_HEALING     the fs of custom ops that heal, or a map from faults to them
    :idle            QNEMESIS_IDLE        the fs of ops that only look
    :one-shot        QNEMESIS_ONE_SHOT    the fs of faults that leave nothing behind
    :ineffective     QNEMESIS_INEFFECTIVE the values with which a fault says that it did nothing
    :schedule        QNEMESIS_SCHEDULE    a schedule's file, to play with no server
    :strict?         QNEMESIS_STRICT      let our findings, or an inconclusive run, change :valid?
    :recovery-limit  QNEMESIS_RECOVERY_LIMIT  seconds that a healed cluster may fail its clients; 60
    :shortest-hold   QNEMESIS_SHORTEST_HOLD   the fewest seconds that :adaptive lets a fault stand; 0.1
    :longest-hold    QNEMESIS_LONGEST_HOLD    the most; about 100
    :patience        seconds without the server before standing in for it; 5
    :finish-timeout  seconds to keep trying to deliver the verdict; 30"
  (:require [clojure.java.io :as io]
            [clojure.tools.logging :as log]
            [jepsen.checker :as checker]
            [jepsen.core :as jepsen]
            [jepsen.os :as os]
            [jepsen.store :as store]
            [qnemesis.chooser :as chooser]
            [qnemesis.config :as config]
            [qnemesis.http :as http]
            [qnemesis.jepsen.agent :as agent]
            [qnemesis.jepsen.generator :as generator]
            [qnemesis.jepsen.playback :as playback]
            [qnemesis.jepsen.symlinks]
            [qnemesis.link :as link]
            [qnemesis.origin :as origin]
            [qnemesis.results :as results]
            [qnemesis.schedule :as schedule]
            [qnemesis.shape :as shape]
            [qnemesis.text :as text]
            [qnemesis.wire :as wire]))

(set! *warn-on-reflection* true)

(defn- new-seat [generator perf options]
  (let [settings (config/settings options (System/getenv))]
    {:generator generator
     :perf      perf
     :settings  settings
     :schedule  (some-> (:schedule settings) schedule/read-file)
     :session   (atom nil)}))

(defn- store-folder [test]
  (when (:name test)
    (.getCanonicalPath ^java.io.File (store/path test))))

(defn- start-run! [seat test]
  (let [chooser (generator/discover seat test)
        faults  (chooser/faults chooser)
        link    (link/open! (:settings seat)
                            (merge {:name        (str (or (:name test) "jepsen"))
                                    :nodes       (mapv chooser/node-name (:nodes test))
                                    :concurrency (:concurrency test)
                                    :faults      faults
                                    :delay       (:delay chooser)
                                    :store       (store-folder test)
                                    :origin      (origin/of test (System/getenv))
                                    :triggers?   (agent/wanted? test (:settings seat))
                                    :after?      (agent/wanted? test (:settings seat))
                                    :ineffective (mapv wire/plain (:ineffective (:settings seat)))}
                                   (wire/plain (generator/declared seat test)))
                            #(log/warn "qnemesis:" %))]
    (reset! (:session seat) (generator/session {:link link} chooser))
    (log/info "qnemesis: run" (:run link) "at" (:url (:settings seat))
              "with strategy" (:strategy link) "and catalogue" (wire/edn faults))
    (when-let [fs (seq (chooser/wrapped chooser))]
      (log/info "qnemesis: the test wraps the nemesis or the generator of" (wire/edn (wire/plain fs))
                "so the server chooses when they run, but not their nodes"))
    (some->> (agent/ignored test (:settings seat)) (link/warn! link))
    (when (chooser/done? chooser)
      (link/warn! link "the test's generator has no faults to choose from"))))

(defn- save-report!
  "Returns the entry with the :report's path. Without one, the test's results still stand."
  [entry settings folder]
  (try (let [file (io/file folder "qnemesis.html")]
         (io/copy (http/fetch! settings (str "/v1/runs/" (:run entry) "/report")) file)
         (assoc entry :report (str file)))
       (catch java.io.IOException e
         (update entry :warnings conj (str "the report wasn't saved (" (text/one-line e) "); try `qnemesis report " (:run entry) "`")))))

(defn- finish-run!
  "Ends the run in progress, if any, and returns its entry for the results."
  [seat test verdict]
  (when-let [{:keys [link chooser] :as session} (first (reset-vals! (:session seat) nil))]
    (let [fallback-ops (:fallback-ops @chooser)
          directory    (store-folder test)]
      (when (pos? fallback-ops)
        (link/warn! link (str "while the server was lost, the test's own generator chose "
                              fallback-ops " nemesis ops; they are marked :fallback?")))
      (run! #(link/warn! link %) (generator/warnings session))
      (let [entry (assoc (link/finish! link verdict) :fallback-ops fallback-ops)]
        (doseq [{:keys [id summary explanation reproduce]} (:findings entry)]
          (log/warn "qnemesis: finding" (text/one-line (str id ": " (or explanation summary))))
          (some->> reproduce text/one-line (log/warn "qnemesis: to reproduce it:")))
        (cond-> entry
          (and directory (:delivered? entry)) (save-report! (:settings seat) directory))))))

(defn- bracketing-os
  "The OS is set up before the database and torn down after it, even in a crash,
  which makes it the place to start the run and to notice that one was cut short."
  [seat inner]
  (let [lead? (fn [test node] (= node (first (:nodes test))))]
    (reify os/OS
      (setup! [_ test node]
        (when (lead? test node)
          (if (:schedule seat)
            (playback/start! seat test)
            (start-run! seat test)))
        (os/setup! inner test node))
      (teardown! [_ test node]
        (when-let [session (and (lead? test node) (not (:schedule seat)) @(:session seat))]
          (if @(:ended session)
            (link/stop! (:link session))
            (do (link/warn! (:link session) "the test crashed before its checker ran")
                (finish-run! seat test {:valid? :unknown}))))
        (os/teardown! inner test node)))))

(defn- verdict [seat test checked history]
  (let [{:keys [ended link]} @(:session seat)
        logs (some-> ended deref (assoc :folder (store-folder test), :nodes (map chooser/node-name (:nodes test))))]
    (results/with-logs (results/verdict checked logs history) logs (some-> link link/findings))))

(defn- reporting-checker [seat inner]
  (reify checker/Checker
    (check [_ test history options]
      (let [checked (checker/check-safe inner test history options)
            entry   (if (:schedule seat)
                      (playback/finish! seat test history)
                      (finish-run! seat test (verdict seat test checked history)))]
        (cond-> checked
          entry (results/with-entry entry (:strict? (:settings seat))))))))

(defn- attach [test seat]
  (-> test
      (assoc ::attached? true)
      (update :generator #(generator/observer seat %))
      (update :os #(bracketing-os seat (or % os/noop)))
      (agent/attach seat)
      (update :checker #(reporting-checker seat %))))

(defn- refuse [reason]
  (throw (ex-info (str "qnemesis: " reason ". Wrap the nemesis package instead, once, after composing it: "
                       "(qnemesis.jepsen/wrap-package package)")
                  {:type :qnemesis/cannot-take-over, :reason reason})))

(defn- only-seat [test]
  (let [[seat & more] (generator/seats (:generator test))]
    (when more
      (refuse "the test has more than one wrapped package"))
    seat))

(defn- take-over [test options]
  (let [seat-for #(new-seat % (::perf (meta test)) options)
        {:keys [generator replaced certain?]}
        (shape/take-over (comp generator/placeholder seat-for) (:generator test))
        test     (assoc test :generator generator)]
    (cond (< 1 replaced) (refuse "the test has more than one time-limited nemesis generator")
          (= 1 replaced) (attach test (only-seat test))
          certain?       (attach test (seat-for nil))
          :else          (refuse "can't see a nemesis generator that runs beside the clients under a time limit"))))

(defn wrap-test
  "Takes a finished test map, and returns one whose faults come from the server.
  Its time limit, final healing and checker stay as they are. Throws if it can't
  tell which part of the generator makes the faults."
  ([test] (wrap-test test {}))
  ([test options]
   (if (::attached? test)
     test
     (let [test (update test :generator generator/unprepared)]
       (if-let [seat (only-seat test)]
         (attach test seat)
         (take-over test options))))))

(defonce ^:private newest-seat
  ;; For a package that is out of sight in its test, as inside a `delay`.
  (atom nil))

(defn ^:no-doc meet-package
  "Connects a test to the wrapped package in it, if it has one."
  [test]
  (let [newest (first (reset-vals! newest-seat nil))
        plain  (update test :generator generator/unprepared)
        seat   (when-not (::attached? test) (or (only-seat plain) newest))]
    (if seat (attach plain seat) test)))

(defonce ^:private run-hook
  ;; A package sees neither the clients' ops nor the verdict, so the test that it
  ;; ends up in has to be met on its way into Jepsen. `wrap-package` would be too
  ;; late to arrange that: jepsen.cli looks up `run!` before it builds the test.
  (alter-var-root #'jepsen/run! #(comp % meet-package)))

(defn wrap-package
  "Takes a nemesis package, as from jepsen.nemesis.combined, and returns one whose
  faults come from the server. Use it in the test as you would the original.

  To reach the rest of the test, loading this namespace wraps `jepsen.core/run!`."
  ([package] (wrap-package package {}))
  ([package options]
   (update package :generator
           (partial shape/replace-faults
                    #(generator/placeholder (reset! newest-seat (new-seat % (:perf package) options)))))))
