(ns qnemesis.chooser-test
  (:require [clojure.test :refer [are deftest is use-fixtures]]
            [qnemesis.chooser :as chooser]
            [qnemesis.toy :as toy]))

(use-fixtures :once toy/fixture)

(defn- idle [c time] (chooser/propose c (toy/world time) nil false))

(defn- start [generator & healing]
  (idle (chooser/chooser generator [:n1 :n2] {:healing healing} (toy/world 0)) 0))

(defn- decide [c time op & [offer]]
  (chooser/propose c (toy/world time) (cond-> {:op op} offer (assoc :offer (:id offer))) false))

(defn- proposed [c] (:op (:proposal c)))

(defn- run
  ([c time] (run c time (proposed c)))
  ([c time op] (reduce #(chooser/observe %1 (toy/world time) op %2) c [false true])))

(defn- offered [c] (map (juxt (comp :f :op) :heals?) (chooser/offers c)))

(def ^:private tutorial (cycle [(toy/sleep 5) {:f :cut} (toy/sleep 5) {:f :mend}]))
(def ^:private kill {:type :info, :f :kill, :value ["n2"], :decision 1})

(deftest recognised-faults-are-catalogued-and-the-rest-offered
  (let [c (start (toy/->Any [(toy/kills [:one nil :all]) tutorial]))]
    (is (= [{:f :kill, :effect :kill, :values [:all :one nil], :undo {:f :start, :value :all}}]
           (chooser/faults c)))
    (is (= [[:cut false]] (offered c)))))

(deftest a-decision-stands-until-it-runs-and-runs-once
  (let [op (assoc kill :trigger {:id 3})
        c  (-> (start (toy/kills [:one])) (decide 1 op) (decide 2 op))]
    (is (= (assoc op :value [:n2]) (proposed c)))
    (is (= [nil nil] ((juxt proposed :declined) (-> c (run 2) (decide 3 op)))))))

(deftest what-the-generator-could-not-produce-is-declined
  (let [killed (-> (start (toy/kills [:one])) (decide 1 kill) (run 1))]
    (doseq [op [(assoc kill :decision 2) {:f :pause, :decision 2}]]
      (is (= [nil 2] ((juxt proposed :declined) (decide killed 2 op)))))))

(deftest healing-by-the-test-itself-allows-the-fault-again
  (is (-> (start (toy/kills [:one])) (decide 1 kill) (run 1)
          (run 2 {:f :start, :value :all})
          (decide 3 (assoc kill :decision 2))
          proposed)))

(deftest an-offer-runs-as-the-generator-made-it
  (let [value (Object.)
        c     (start [{:f :corrupt, :value value, :extra 1}])
        c     (decide c 1 {:f :corrupt, :value "java.lang.Object", :decision 1} (first (chooser/offers c)))]
    (is (= {:type :info, :f :corrupt, :value value, :extra 1, :decision 1} (proposed c)))
    (is (chooser/done? (run c 1)))))

(deftest an-offer-is-kept-while-legal-and-no-longer
  (let [members (atom ["n1" "n2"])
        c       (start (fn [] (if (seq @members) {:f :remove, :value (rand-nth @members)} :pending)))
        [offer] (chooser/offers c)
        op      (assoc (:op offer) :decision 1)]
    (is (= [offer] (chooser/offers (reduce idle c (range 1 10)))))
    (swap! members (partial remove #{(:value op)}))
    (is (= 1 (:declined (decide c 0.2 op offer))))
    (reset! members [])
    (is (= [[] false] ((juxt chooser/offers chooser/done?) (idle c 1))))))

(deftest an-open-ended-value-stands-for-a-second
  (let [c (start (fn [] {:f :bump, :value (rand)}))]
    (is (= (chooser/offers c) (chooser/offers (idle c 0.5))))
    (is (not= (chooser/offers c) (chooser/offers (idle c 1.5))))))

(deftest healing-is-told-by-declaration-then-order-then-name
  (is (= [[:stop false]] (offered (start (cycle [{:f :stop} {:f :start}])))))
  (is (= [[:start false] [:stop true] [:grow true]]
         (offered (start (toy/->Mix (mapv #(repeat {:f %}) [:start :stop :grow])) :grow))))
  (let [c (start (cycle [{:f :break} {:f :mend}]))]
    (is (= [[:mend true]]
           (offered (run (decide c 1 {:decision 1} (first (chooser/offers c))) 1))))))

(deftest without-a-server-it-heals-and-then-keeps-the-generator's-own-pace
  (let [c    (start (toy/->Any [(toy/stagger 7 (toy/kills [:one])) tutorial]))
        c    (-> c (decide 0 kill) (run 0))
        step (fn [[c ops] time]
               (let [c (chooser/propose c (toy/world time) {:op (assoc kill :decision 2)} true)]
                 (if-let [op (proposed c)]
                   [(run c time) (conj ops [time (:f op) (:value op)])]
                   [c ops])))
        [c ops] (reduce step [c []] (range 1 16))]
    (is (= [[1 :start :all] [5 :cut nil] [8 :kill :one] [10 :mend nil] [15 :start :all]] ops))
    (is (= [5 2] ((juxt :fallback-ops :declined) c)))))

(defn- take-offer [c time id]
  (run (decide c time {:decision id} (first (chooser/offers c))) time))

(deftest only-a-fault-and-its-healing-make-a-pair
  (let [second-offer #(-> (start (cycle (for [f %] {:f f}))) (take-offer 1 1) chooser/offers first
                          (select-keys [:heals? :undoes]))]
    (are [fs offer] (= offer (second-offer fs))
      [:break :mend]           {:heals? true, :undoes [:break]}
      [:slow-disk :good-disk]  {:heals? true, :undoes [:slow-disk]}
      [:kill-node :heal-node]  {:heals? true, :undoes [:kill-node]}
      [:start-node :stop-node] {:heals? false}
      [:kill :pause]           {:heals? false}
      [:compact :defrag]       {:heals? false}
      [:bitflip :truncate]     {:heals? false}
      [:truncate :gremlins]    {:heals? false})))

(deftest an-op-that-only-looks-is-run-and-not-offered
  (let [c (start [{:f :check-offsets} (toy/->Mix [(repeat {:f :bump})])])]
    (is (= [[] {:type :info, :f :check-offsets, :value nil, :routine? true}] [(offered c) (proposed c)]))
    (is (= [[:bump false]] (offered (run c 0))))
    (is (= [[:check-offsets false]] (offered (idle (chooser/prefer c {:f :check-offsets}) 0))) "for a replay")))

(deftest looking-leaves-the-nemesis-free
  (let [step (fn [[c times] time]
               (let [c (idle c time)]
                 (if (proposed c) [(run c time) (conj times time)] [c times])))]
    (is (= [0 5 10] (second (reduce step [(start (repeat {:f :status})) []] (range 12)))))))

(defn- take-f [c time f]
  (run (decide c time {:decision (inc time)} (first (filter #(= f (:f (:op %))) (chooser/offers c)))) time))

(deftest healing-that-is-written-after-a-function-is-offered-while-it-is-needed
  (doseq [steps [cycle vec]]
    (let [c (start (toy/stagger 1 (steps [(fn [] {:f :start-partition}) {:f :kill} {:f :stop-partition}])))]
      (is (= [[[:start-partition false]] [[:start-partition false] [:stop-partition true]] [[:start-partition false]]]
             (map offered (reductions #(apply take-f %1 %2) c [[1 :start-partition] [2 :stop-partition]])))))))

(deftest a-generator-that-chooses-among-ops-offers-each-in-turn
  (let [ops (atom (cycle [:compact :remove-node :defrag]))
        c   (start (fn [] {:f (first (swap! ops rest))}))]
    (is (= (chooser/offers c) (chooser/offers (idle c 1.5))))
    (is (= #{:compact :remove-node :defrag} (set (map (comp ffirst offered) (reductions idle c (range 2 40 2))))))))

(deftest a-generator-that-can't-reach-the-cluster-offers-nothing-meanwhile
  (let [up (atom false)
        c  (start (fn [] (if @up {:f :isolate-leader} (throw (java.net.ConnectException.)))))]
    (is (= [[] false] [(offered c) (chooser/done? c)]))
    (reset! up true)
    (is (= [[:isolate-leader false]] (offered (idle c 1)))))
  (is (thrown? NullPointerException (start (fn [] (inc nil)))) "a mistake in the generator"))
