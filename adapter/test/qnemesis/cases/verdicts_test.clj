(ns qnemesis.cases.verdicts-test
  "No pass without a test, and no failure without a bug."
  (:require [clojure.test :refer [deftest is testing]]
            [jepsen.checker :as checker]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.nemesis.combined :as combined]
            [knossos.model :as model]
            [qnemesis.cases.parts :as parts]))

(def ^:private quick {:recovery-limit 2})

(def ^:private twice-the-limit (gen/time-limit 4 parts/reads))

(defn- mix-of [& ops]
  (gen/stagger 1/50 (gen/mix (map repeat ops))))

(defn- kinds [outcome]
  (map :kind (:findings outcome)))

(defn- seconds-since [nanos]
  (/ (- (System/nanoTime) nanos) 1e9))

;; A fault counts only if it landed

(deftest faults-that-say-they-did-nothing-don't-count
  (doseq [[word options] {:no-target {}, :dud {:ineffective [:dud]}}]
    (testing word
      (let [{:keys [verdict document invoked]}
            (parts/run (parts/toy-test {:package {:nemesis   (parts/nemesis-that [:kill-node :heal-node] #(assoc % :value word))
                                                  :generator (cycle (parts/ops :kill-node :heal-node))}})
                       options)]
        (is (= [:inconclusive 0] [verdict (:faults document)]))
        (is (= (:kill-node (frequencies (map :f invoked))) (:ineffective document 0)))))))

(deftest a-kill-of-what-is-still-running-doesn't-count
  (let [outcome (parts/run (parts/toy-test {:package (parts/kills (parts/killable-db (constantly "") (constantly :already-running)))}))]
    (is (some #(= :kill (:f %)) (:completed outcome)))
    (is (= [:inconclusive 0] [(:verdict outcome) (:faults (:document outcome))]))
    (is (parts/warns? outcome #"kill"))))

(deftest a-nemesis-that-always-throws-tests-nothing
  (let [broken  (parts/nemesis-that [] (fn [_] (throw (ex-info "iptables: command not found" {}))))
        outcome (parts/run (parts/toy-test {:package (assoc (parts/partitions) :nemesis broken)}))]
    (is (some :exception (:completed outcome)))
    (is (= [:inconclusive 0] [(:verdict outcome) (:faults (:document outcome))]))))

;; A pass needs clients that worked

(deftest a-system-that-needs-quiet-to-come-up-gets-it
  (let [began   (delay (System/nanoTime))
        spoilt? (atom false)
        up?     #(and (not @spoilt?) (< 3 (seconds-since @began)))
        db      (parts/killable-db (fn [_] (reset! spoilt? (not (up?))) :killed) (constantly :started))
        outcome (parts/run (parts/toy-test {:seconds 9, :package (parts/kills db), :client (parts/client-that (fn [_ _] (up?)))}))]
    (is (= [false :pass] [@spoilt? (:verdict outcome)]))
    (is (pos? (:faults (:document outcome))))))

(deftest clients-that-all-hang-are-no-pass
  (let [served  (atom 0)
        client  (parts/client-that (fn [_ _] (or (< (swap! served inc) 50) (Thread/sleep 12000))))
        outcome (parts/run (parts/toy-test {:seconds 10, :package (parts/partitions), :client client}) quick)]
    (is (#{:fail :inconclusive} (:verdict outcome)))
    (is (seq (concat (:findings outcome) (:warnings outcome))))))

(deftest a-second-of-service-after-each-healing-is-no-recovery
  (let [healed  (atom nil)
        db      (parts/killable-db (fn [_] (reset! healed :down) :killed) (fn [_] (reset! healed (System/nanoTime)) :started))
        client  (parts/client-that (fn [_ _] (let [at @healed] (or (nil? at) (and (number? at) (< (seconds-since at) 1))))))
        outcome (parts/run (parts/toy-test {:seconds 45, :package (parts/kills db), :client client}) quick)]
    (is (= [:fail ["unavailable"]] [(:verdict outcome) (kinds outcome)]))))

(deftest writes-that-never-succeed-are-named
  (let [outcome (parts/run (parts/toy-test {:work    (mix-of {:f :read} {:f :write, :value 1})
                                            :client  (parts/client-that #(= :read (:f %2)))
                                            :package (parts/partitions)}))]
    (is (= :inconclusive (:verdict outcome)))
    (is (parts/warns? outcome #"write"))))

(deftest clients-that-get-nothing-under-any-fault-are-warned-of
  (let [down?   (atom false)
        db      (parts/killable-db (fn [_] (reset! down? true) :killed) (fn [_] (reset! down? false) :started))
        outcome (parts/run (parts/toy-test {:seconds 10, :package (parts/kills db), :client (parts/client-that (fn [_ _] (not @down?)))}))]
    (is (parts/warns? outcome #"under a fault succeeded"))))

;; Each fault has its own healing

(defn- broken-by
  "Runs a test of a system that the first op with this :f takes down for good, and then the package's healing."
  [f generator & packages]
  (let [broken? (atom false)
        breaker {:nemesis (parts/nemesis-that [f] #(do (reset! broken? true) %)), :generator generator}
        package (combined/compose-packages (cons (merge combined/noop breaker) packages))
        outcome (parts/run (parts/toy-test {:seconds    12
                                            :package    (update package :generator #(gen/phases (gen/sleep 1) %))
                                            :client     (parts/client-that (fn [_ _] (not @broken?)))
                                            :final-work twice-the-limit})
                           ;; One long hold of another fault would take up the whole test.
                           (assoc quick :longest-hold 1))]
    (is @broken? "the fault was never chosen")
    outcome))

(deftest an-outage-after-a-one-shot-fault-is-a-finding
  (is (= ["unavailable"] (kinds (broken-by :compact (parts/ops :compact))))))

(deftest resetting-the-clock-heals-no-packet-fault
  (let [outcome (broken-by :start-packet (parts/ops :start-packet) (parts/clocks {:clock {:targets [:all]}}))]
    (is (= :reset-clock (:f (last (:completed outcome)))))
    (is (empty? (:findings outcome)))))

(deftest nothing-heals-corruption
  (let [files   (combined/file-corruption-package
                 {:db db/noop, :faults #{:file-corruption}
                  :file-corruption {:targets [:all], :corruptions [{:type :truncate, :file "data", :drop 64}]}})
        outcome (broken-by :truncate (:generator files) (parts/partitions))]
    (is (= :stop-partition (:f (last (:completed outcome)))))
    (is (empty? (:findings outcome)))))

;; A failure needs evidence

(deftest stats-alone-is-no-bug
  (let [outcome (parts/run (parts/toy-test {:work    (mix-of {:f :read} {:f :cas, :value [1 2]})
                                            :client  (parts/client-that #(not= :cas (:f %2)))
                                            :package (parts/partitions)
                                            :checker (checker/compose {:stats  (checker/stats)
                                                                       :linear (checker/linearizable {:model (model/cas-register)})})}))]
    (is (= [:inconclusive []] [(:verdict outcome) (kinds outcome)]))
    (is (parts/warns? outcome #"cas"))))

(deftest two-anomalies-of-one-checker-have-two-signatures
  (let [signature (fn [read]
                    (-> (parts/toy-test {:seconds    2
                                         :work       {:f :add, :value 1}
                                         :final-work {:f :read, :value read}
                                         :client     (parts/client-that (constantly true))
                                         :checker    (checker/set)})
                        parts/run :document :findings first :signature))]
    (is (re-find #": lost$" (signature #{})))
    (is (re-find #": unexpected$" (signature #{1 2})))))
