(ns qnemesis.discovery-test
  "Discovery on real Jepsen's generators, in virtual time."
  (:require [clojure.test :refer [deftest is]]
            [jepsen.generator :as gen]
            [jepsen.nemesis.combined :as combined]
            [jepsen.nemesis.membership :as membership]
            [jepsen.nemesis.membership.state :as state]
            [qnemesis.chooser :as chooser]
            [qnemesis.dummy :as dummy]
            [qnemesis.jepsen :as qnemesis]
            [qnemesis.jepsen.generator :as generator]))

(def ^:private test-map {:nodes ["n1" "n2" "n3"], :concurrency 3})

(defn- world [seconds]
  (#'generator/nemesis-world test-map (assoc (gen/context test-map) :time (long (* 1e9 seconds)))))

(defn- discover [package]
  (-> (generator/discover package test-map)
      (chooser/propose (world 0) nil false)))

(defn- run-proposal [c time]
  (let [op (assoc (:op (:proposal c)) :process :nemesis)]
    (reduce #(chooser/observe %1 (world time) op %2) c [false true])))

(defn- take-offer [c id]
  (-> (chooser/propose c (world 0) {:op {:decision id}, :offer (:id (first (chooser/offers c)))} false)
      (run-proposal 0)))

(defn- offered [c] (set (map (juxt (comp :f :op) :heals?) (chooser/offers c))))

(deftest the-catalogue-is-what-the-package-allows-even-when-renamed
  (let [package (dummy/package {:faults #{:partition :kill}
                                :kill {:targets [:one nil]}, :partition {:targets [:majority]}})]
    (is (= [{:f [:a :start-partition], :effect :partition, :values [:majority]
             :undo {:f [:a :stop-partition], :value nil}}
            {:f [:a :kill], :effect :kill, :values [:one nil], :undo {:f [:a :start], :value :all}}]
           (chooser/faults (discover (combined/f-map (partial vector :a) package)))))
    (is (empty? (chooser/faults (discover (update package :generator (partial gen/map identity))))))))

(deftest clock-faults-are-offered-after-the-opening-check
  (let [c (discover (combined/clock-package {:db dummy/db, :faults #{:clock}}))]
    (is (= #{[:check-clock-offsets false]} (offered c)))
    (is (= #{[:reset-clock true] [:bump-clock false] [:strobe-clock false]}
           (offered (take-offer c 1))))))

(deftest a-tutorial's-nemesis-alternates
  (let [c (discover {:generator (cycle [(gen/sleep 5) {:type :info, :f :start}
                                        (gen/sleep 5) {:type :info, :f :stop}])})]
    (is (= [#{[:start false]} #{[:stop true]} #{[:start false]}]
           (map offered (reductions take-offer c [1 2]))))))

(deftest healing-is-told-from-faults
  (let [heals (fn [fs declared]
                (->> (range 1 (count fs))
                     (reductions take-offer (discover {:generator (cycle (for [f fs] {:f f})), :healing declared}))
                     (mapcat offered)
                     (filter second)
                     (map first)))]
    (is (= [:start :resume] (heals [:kill :start :pause :resume] nil)))
    (is (= [:stop] (heals [:kill :start-partition :stop] nil)))
    (is (= [:mend] (heals [:mend :break] #{:mend})))
    (is (= [:grow] (heals [:shrink :compact :grow] nil)))))

(deftest what-a-test-wraps-its-nemesis-in-is-not-bypassed
  (doseq [wrap [#(gen/filter (constantly true) %) #(gen/f-map {:a :b} %) #(gen/cycle-times 1 % 1 %)]]
    (is (thrown-with-msg? Exception #"wrap-package"
                          (qnemesis/wrap-test {:generator (wrap (gen/time-limit 1 (gen/nemesis (repeat {:f :a}))))})))))

(deftest a-limit-on-faults-holds
  (let [c (discover {:generator (gen/limit 2 (gen/mix [(repeat {:f :a}) (repeat {:f :b})]))})]
    (is (= [false false true] (map chooser/done? (reductions take-offer c [1 2]))))))

(deftest a-filter-holds
  (is (= #{[:a false]}
         (offered (discover {:generator (gen/filter #(= :a (:f %))
                                                    (gen/mix [(repeat {:f :a}) (repeat {:f :b})]))})))))

(deftest skipped-sleeps-count-towards-a-time-limit-within
  (let [c (discover {:generator [(gen/time-limit 25 (cycle [{:f :a} (gen/sleep 10)])) {:f :heal}]})]
    (is (= [#{[:a false]} #{[:a false]} #{[:a false]} #{[:heal true]}]
           (map offered (reductions take-offer c [1 2 3]))))))

(defrecord Members [removable]
  state/State
  (op [_ _] (if removable {:type :info, :f :remove, :value removable} :pending)))

(deftest membership-ops-are-offered-only-while-legal
  (let [package (membership/package {:faults #{:membership}, :membership {:state (->Members nil)}})
        c       (discover package)]
    (is (= #{} (offered c)))
    (swap! (:state package) assoc :removable "n2")
    (is (= #{[:remove false]} (offered (chooser/propose c (world 1) nil false))))))

(deftest standing-in-keeps-the-package's-own-rate
  ;; Two generators, each with an op every 10 s on average: 2,000 ops, give or take 26.
  (let [c (reduce (fn [c time]
                    (let [c (chooser/propose c (world time) nil true)]
                      (cond-> c (:proposal c) (run-proposal time))))
                  (discover (dummy/package {:interval 10}))
                  (range 0 10000 0.5))]
    (is (< 1750 (:fallback-ops c) 2250))))

(deftest endless-generators-can-be-taken-over
  (doseq [faults [(cycle [(gen/sleep 5) {:f :a}]) (repeat {:f :a}) (repeatedly #(hash-map :f :a))]]
    (is (::qnemesis/attached?
         (qnemesis/wrap-test {:generator (gen/time-limit 1 (gen/nemesis faults (repeat {:f :read})))})))))

(deftest two-wrapped-packages-are-refused
  (let [faults #(:generator (qnemesis/wrap-package {:generator (repeat {:f :a})}))]
    (is (thrown-with-msg? Exception #"more than one wrapped package"
                          (qnemesis/wrap-test {:generator (gen/nemesis (gen/any (faults) (faults)))})))))

(deftest a-test-whose-faults-are-hidden-is-refused
  (is (thrown-with-msg? Exception #"wrap-package"
                        (qnemesis/wrap-test {:generator (gen/time-limit 1 (delay (gen/nemesis {:f :a})))}))))
