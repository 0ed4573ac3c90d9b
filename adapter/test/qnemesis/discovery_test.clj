(ns qnemesis.discovery-test
  "Discovery on real Jepsen's generators, in virtual time."
  (:require [clojure.test :refer [are deftest is]]
            [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [jepsen.nemesis.combined :as combined]
            [jepsen.nemesis.membership :as membership]
            [jepsen.nemesis.membership.state :as state]
            [jepsen.role :as role]
            [jepsen.tests.cycle.append :as append]
            [qnemesis.chooser :as chooser]
            [qnemesis.declared :as declared]
            [qnemesis.dummy :as dummy]
            [qnemesis.jepsen :as qnemesis]
            [qnemesis.jepsen.generator :as generator]
            [qnemesis.toy :as toy]))

(def ^:private test-map {:nodes ["n1" "n2" "n3"], :concurrency 3})

(defn- world [seconds]
  (-> (#'generator/nemesis-world test-map (assoc (gen/context test-map) :time (long (* 1e9 seconds))))
      (assoc :later toy/at-once :clock (constantly 0))))

(defn- discover [package]
  (-> (generator/discover package (assoc test-map :nemesis (:nemesis package)))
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

(defn- catalogued [test]
  (let [test (qnemesis/wrap-test test)
        seat (.seat ^qnemesis.jepsen.generator.Observer (:generator test))]
    (set (map :f (chooser/faults (generator/discover seat test))))))

(defn- test-of [package]
  (dummy/test-map "catalogue" 1 (repeat {:f :read}) package))

(defrecord Relay [inner]
  nemesis/Nemesis
  (invoke! [_ test op] (nemesis/invoke! inner test op)))

(deftest nodes-replace-specs-only-on-the-way-to-jepsen's-own-nemesis
  (let [all     #{:start-partition :kill :pause}
        routing #(nemesis/compose {% (combined/db-nemesis dummy/db)})]
    (are [wrap fs] (= fs (catalogued (test-of (update (dummy/package {}) :nemesis wrap))))
      identity                                                     all
      nemesis/validate                                             all
      #(nemesis/timeout 1000 %)                                    all
      #(nemesis/f-map identity %)                                  all
      #(nemesis/compose [% nemesis/noop])                          all
      #(nemesis/compose {(nemesis/fs %) (nemesis/validate %)})     all
      (constantly (routing #{:kill :start}))                       #{:kill}
      (constantly (routing {:kill :pause, :start :resume}))        #{}
      #(nemesis/compose {#{:start} (->Relay %), (disj (nemesis/fs %) :start) %}) #{:start-partition :pause}
      ->Relay                                                      #{}
      #(reify nemesis/Nemesis (invoke! [_ t op] (nemesis/invoke! % t op))) #{}
      #(nemesis/validate (role/restrict-nemesis :storage %))       #{}
      (constantly nemesis/noop)                                    #{})))

(deftest one-role's-package-is-offered-beside-the-catalogue
  (let [kills (dummy/package {:faults #{:kill}})]
    (is (= #{:kill} (catalogued (test-of (combined/compose-packages [(role/restrict-nemesis-package :db kills) kills])))))))

(defrecord Tracker [gen])

(deftest a-wrapper-outside-the-faults-may-rewrite-them-too
  (let [package (dummy/package {:faults #{:kill}})]
    (are [wrap fs] (= fs (catalogued (update (test-of package) :generator wrap)))
      gen/validate                                #{:kill}
      (:wrap-generator (append/test {}) identity) #{:kill}
      #(gen/map identity %)                       #{}
      ->Tracker                                   #{})
    (is (= #{} (catalogued (test-of (update (qnemesis/wrap-package package) :generator #(gen/map identity %))))))))

(deftest jepsen's-own-plots-give-the-right-pairs
  (is (= #{[:start-partition :stop-partition] [:start-packet :stop-packet] [:kill :start] [:pause :resume]
           [:bump-clock :reset-clock] [:strobe-clock :reset-clock]}
         (->> (combined/nemesis-package {:db dummy/db}) :perf (declared/declared {}) :pairs
              (map (juxt :fault :healing)) set))))

(deftest a-cycle-may-open-with-the-partitioner's-healing
  (let [test (assoc test-map :nemesis (nemesis/partition-random-halves))]
    (is (= #{[:stop true]}
           (-> (generator/discover {:generator (cycle [{:f :stop} {:f :start}])} test)
               (chooser/refresh (merge (#'generator/nemesis-world test (gen/context test)) {:later toy/at-once}))
               offered)))))

(deftest clock-faults-are-offered-after-the-opening-check
  (let [c (discover (combined/clock-package {:db dummy/db, :faults #{:clock}}))]
    (is (= [#{} :check-clock-offsets] [(offered c) (:f (:op (:proposal c)))]))
    (is (= #{[:reset-clock true] [:bump-clock false] [:strobe-clock false]}
           (offered (run-proposal c 0))))))

(deftest a-tutorial's-nemesis-alternates
  (let [c (discover {:generator (cycle [(gen/sleep 5) {:type :info, :f :start}
                                        (gen/sleep 5) {:type :info, :f :stop}])})]
    (is (= [#{[:start false]} #{[:stop true]} #{[:start false]}]
           (map offered (reductions take-offer c [1 2]))))))

(deftest healing-is-told-from-faults
  (let [heals (fn [fs declared]
                (->> (range 1 (count fs))
                     (reductions take-offer (discover {:generator (cycle (for [f fs] {:f f})), :settings {:healing declared}}))
                     (mapcat offered)
                     (filter second)
                     (map first)))]
    (is (= [:start :resume] (heals [:kill :start :pause :resume] nil)))
    (is (= [:heal] (heals [:kill :start-partition :heal] nil)))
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
