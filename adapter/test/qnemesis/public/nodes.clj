(ns qnemesis.public.nodes
  "Stand-in nodes, for other people's nemeses. They run no command, and only keep track of what is wrong with them."
  (:require [clojure.test :refer [is]]
            [jepsen.control.core :as control]
            [jepsen.generator :as gen]
            [jepsen.net.proto :as net]
            [qnemesis.cases.parts :as parts]))

(def harms
  "What is wrong just now, as a set of [harm node]."
  (atom #{}))

(def ^:private mended
  "The harms that have been both done and undone."
  (atom #{}))

(defn harm! [harm node]
  (swap! harms conj [harm node])
  :done)

(defn mend! [harm node]
  (when (contains? (first (swap-vals! harms disj [harm node])) [harm node])
    (swap! mended conj harm))
  :done)

(defn suffers? [harm node]
  (contains? @harms [harm node]))

(defn- obey!
  "Notes what a shell command would have done, and returns its output."
  [node command]
  (condp re-find command
    #"pkill --signal STOP (\S+)" :>> #(harm! (str "paused " (second %)) node)
    #"pkill --signal CONT (\S+)" :>> #(mend! (str "paused " (second %)) node)
    #"sched add (\S+)"           :>> #(harm! (second %) :all)
    #"sched remove (\S+)"        :>> #(mend! (second %) :all)
    #"/(bump|strobe)-time -?\d"  (harm! "clock" node)
    #"ntpdate"                   (mend! "clock" node)
    nil)
  (if (re-find #"date |bump-time" command) (str (quot (System/currentTimeMillis) 1000)) ""))

(defrecord Remote [node]
  control/Remote
  (connect [this spec] (assoc this :node (:host spec)))
  (disconnect! [_])
  (execute! [_ _ action] (assoc action :exit 0 :err "" :out (obey! node (:cmd action))))
  (upload! [_ _ _ _ _])
  (download! [_ _ _ _ _]))

(def ^:private network
  (reify net/Net
    (drop! [_ _ _ _] (harm! "partition" :all))
    (heal! [_ _] (mend! "partition" :all))
    (shape! [_ _ _ _])))

(defn run
  "Runs a package's faults for some seconds, and its final generator only if the test has `final-reads?`, as
  both projects' tests do. Adds the fs that were :chosen, and the harms that were :mended while the faults went on."
  [package seconds final-reads? options]
  (reset! harms #{})
  (reset! mended #{})
  (let [in-time (atom nil)
        left    (atom nil)
        main    (->> (gen/map #(do (reset! in-time @mended) %) parts/reads)
                     (gen/nemesis (:generator package))
                     (gen/time-limit seconds))
        final   (gen/nemesis (:final-generator package))
        ;; A nemesis's teardown may heal too, so the nodes are judged by the last client op.
        client  (parts/client-that (fn [_ _] (reset! left @harms)))
        outcome (parts/run (parts/toy-test {:package   package
                                            :remote    (->Remote nil)
                                            :net       network
                                            :client    client
                                            :generator (gen/phases main (when final-reads? final) (gen/clients {:f :last-read}))})
                           (merge {:strategy :random, :fault-rate 900} options))]
    (is (= #{} @left) "harms at the end")
    (is (not-any? :exception (:completed outcome)))
    (is (not (parts/warns? outcome #"before these faults could be healed")))
    (assoc outcome :mended @in-time :chosen (set (map :f (filter :decision (:invoked outcome)))))))
