(ns qnemesis.cases.time-limit-test
  "The time limit falls during a pause, on whose nodes the clients hang."
  (:require [clojure.test :refer [deftest is testing]]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis.combined :as combined]
            [qnemesis.cases.parts :as parts]
            [qnemesis.harness :as harness]
            [qnemesis.jepsen :as qnemesis]
            [qnemesis.schedule-test :refer [file-of]]))

(defn- pausable
  "A system whose `pause!` lasts for `seconds`: its stock :package, and a :client that hangs, or else fails, while :paused."
  [seconds hang?]
  (let [paused (atom #{})
        db     (reify db/Pause
                 (pause! [_ _ node] (swap! paused conj node) (Thread/sleep (long (* 1000 seconds))) :paused)
                 (resume! [_ _ node] (swap! paused disj node) :resumed))]
    {:paused  paused
     :package (combined/db-package {:db db, :faults #{:pause}, :pause {:targets [:all]}})
     :client  (parts/client-that (fn [node _] (if hang? (harness/eventually #(not (@paused node))) (not (@paused node)))))}))

(defn- main [seconds faults]
  (gen/time-limit seconds (gen/nemesis faults parts/reads)))

(def ^:private final-reads (gen/clients (gen/each-thread {:f :final-read})))

(defn- endings
  "Who ran each :resume, having checked that there was a pause, and that the test ended whole."
  [{:keys [paused]} {:keys [invoked history]}]
  (is (= [:pause #{}] [(:f (first invoked)) @paused]))
  (is (not-any? :exception history) "a client gave up waiting")
  (is (not-any? #(and (= :final-read (:f %)) (= :fail (:type %))) history))
  (for [op invoked :when (= :resume (:f op))]
    (if (:final-healing? op) :adapter :test)))

(defn- test-of [{:keys [package client]} generator]
  (parts/toy-test {:package package, :client client, :generator generator}))

(deftest a-pause-that-the-server-chose-is-healed
  (doseq [[route generator] {:catalogue :generator, :offers #(gen/map identity (:generator %))}]
    (testing route
      (let [system (pausable 5 true)
            shape  (gen/phases (main 5 (generator (:package system))) final-reads)]
        (is (= [:adapter] (endings system (parts/run (test-of system shape)))))))))

(def ^:private long-pause "{:until 1000 :ops [{:at 0 :f :pause :value :all}]}")

(defn- played
  "Plays a pause that outlasts the test, whose generator is (shape faults healing)."
  [hang? shape]
  (let [{:keys [package] :as system} (pausable 0 hang?)
        faults (:generator (qnemesis/wrap-package package {:schedule (file-of long-pause)}))
        test   (test-of system (shape faults (gen/nemesis (:final-generator package))))]
    (endings system (parts/outcome (jepsen/run! test)))))

(deftype Opaque [inner]
  gen/Generator
  (op [_ test ctx] (when-let [[op inner'] (gen/op inner test ctx)] [op (Opaque. inner')]))
  (update [_ test ctx event] (Opaque. (gen/update inner test ctx event))))

(deftest a-test-with-no-healing-gets-ours-before-it-goes-on
  (doseq [[label hang? shape]
          [["nothing follows" true (fn [faults _] (main 1 faults))]
           ["a phase waits for the clients" true (fn [faults _] (gen/phases (main 1 faults) final-reads))]
           ["final reads could start at once" false (fn [faults _] (gen/phases (main 1 faults) final-reads))]
           ["a sleep follows" false (fn [faults _] (gen/phases (main 1 faults) (gen/nemesis (gen/sleep 1)) final-reads))]
           ["only the nemesis has a limit" true (fn [faults _] (gen/nemesis (gen/time-limit 1 faults) (gen/limit 50 parts/reads)))]
           ["the test is in a delay" true (fn [faults _] (delay (gen/phases (main 1 faults) final-reads)))]
           ["the limit can't be seen" true (fn [faults _] (gen/phases (Opaque. (main 1 faults)) final-reads))]]]
    (testing label
      (is (= [:adapter] (played hang? shape))))))

(deftest a-test's-own-healing-is-left-to-it
  (doseq [between [nil (gen/log "Healing") (gen/sleep 1)]]
    (is (= [:test] (played false #(gen/phases (main 1 %1) between %2 final-reads))))))

(deftest own-healing-that-waits-for-hung-clients-is-set-free
  (is (= [:adapter :test] (played true #(gen/phases (main 1 %1) %2 final-reads)))))

(deftest the-baselines'-faults-are-the-test's-to-heal
  (doseq [options [{:strategy :jepsen} {:strategy :jepsen-matched, :fault-rate 60}]]
    (let [system (pausable 1 false)]
      (is (= [:pause] (map :f (:invoked (parts/run (test-of system (main 0.5 (:generator (:package system)))) options))))))))
