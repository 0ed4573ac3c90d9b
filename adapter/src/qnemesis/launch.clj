(ns qnemesis.launch
  "Runs an existing test's own main, unedited, with its faults chosen by a qnemesis
  server. It takes the main's namespace, and then that main's own arguments:

    clojure.main -m qnemesis.launch jepsen.etcdemo test --time-limit 60

  Settings come from the variables that qnemesis.jepsen lists. A test that can't be
  taken over safely is never started."
  (:require [clojure.java.io :as io]
            [clojure.string :as str]
            [jepsen.checker :as checker]
            [jepsen.core :as jepsen]
            [jepsen.nemesis.combined :as combined]
            [jepsen.util :as util]
            [qnemesis.config :as config]
            [qnemesis.jepsen :as qnemesis]))

(set! *warn-on-reflection* true)

(def ^:private usage-status
  "Jepsen's status for bad arguments. 1 and 2 are verdicts."
  254)

(def ^:private usage
  "Usage: qnemesis.launch NAMESPACE[/FUNCTION] [its own arguments]
NAMESPACE holds the test's -main; it is the :main of its project.clj. For example:

    qnemesis.launch jepsen.etcdemo test --time-limit 60")

(defn- exit! [status]
  (System/exit status))

(defn- stop! [& text]
  (binding [*out* *err*]
    (println (apply str text)))
  (exit! usage-status))

(defn- refusal [test reason]
  (str "qnemesis: the test " (pr-str (:name test)) " was not started: " reason ".

Mark its faults with one line, and run the same command again. Where it has its
nemesis package, once that is composed:

    (qnemesis.jepsen/wrap-package package)

Or around the generator of faults that it passes to gen/nemesis:

    (:generator (qnemesis.jepsen/wrap-package {:generator faults}))"))

(defn- taking-over
  "Wraps jepsen.core/run!."
  [run! plotted]
  (fn [test]
    (run! (try (qnemesis/wrap-test (vary-meta (qnemesis/meet-package test) assoc ::qnemesis/perf @plotted))
               (catch clojure.lang.ExceptionInfo e
                 (if (= :qnemesis/cannot-take-over (:type (ex-data e)))
                   (stop! (refusal test (:reason (ex-data e))))
                   (throw e)))))))

(defn- hooks
  "The vars to replace. A package's :perf says which ops heal, and most tests leave
  it out of the test map, so it is noted on its way into the checker or a package."
  []
  (let [plotted (atom #{})
        note!   #(swap! plotted into %)
        perf    checker/perf
        compose combined/compose-packages]
    {#'jepsen/run!               (taking-over jepsen/run! plotted)
     #'checker/perf              (fn [& args] (note! (:nemeses (first args))) (apply perf args))
     #'combined/compose-packages (fn [packages] (doto (compose packages) (-> :perf note!)))}))

(defn- direct-linking?
  "Whether calls bypass vars, so that a test would run with its own nemesis unnoticed."
  []
  (or (:direct-linking *compiler-options*)
      (with-redefs [util/local-time (constantly ::seen)]
        (not= ::seen (:start-time (jepsen/prepare-test {:nodes []}))))))

(defn- on-classpath? [namespace-name]
  (let [path (str/replace (munge namespace-name) "." "/")]
    (or (find-ns (symbol namespace-name))
        (some #(io/resource (str path %)) [".clj" ".cljc" "__init.class"]))))

(defn- find-main [target]
  (let [[space function] (str/split target #"/" 2)
        main             (symbol space (or function "-main"))]
    (when-not (on-classpath? space)
      (stop! "qnemesis: there is no namespace " space " on the classpath.\n" usage))
    (require (symbol space))
    (or (resolve main) (stop! "qnemesis: there is no function " main ".\n" usage))))

(defn -main [& [target & args]]
  (when (or (str/blank? target) (str/starts-with? target "-"))
    (stop! usage))
  (try (config/settings {} (System/getenv))
       (catch clojure.lang.ExceptionInfo e (stop! (ex-message e))))
  (when (direct-linking?)
    (stop! "qnemesis: nothing was started: with direct linking, the test can't be taken over.\n"
           "Turn it off, or add one line around the finished test map:\n\n"
           "    ((requiring-resolve 'qnemesis.jepsen/wrap-test) test)"))
  ;; For good, and before the test loads: it may keep `run!`, or call it from a thread that outlives its main.
  (doseq [[hooked replacement] (hooks)]
    (alter-var-root hooked (constantly replacement)))
  (apply (find-main target) args))
