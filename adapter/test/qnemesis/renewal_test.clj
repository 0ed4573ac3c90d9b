(ns qnemesis.renewal-test
  "Generators that are slow to draw from, on a clock that only their draws move."
  (:require [clojure.test :refer [deftest is use-fixtures]]
            [qnemesis.chooser :as chooser]
            [qnemesis.toy :as toy]))

(use-fixtures :once toy/fixture)

(defn- slow
  "A generator of (op), with its count of :draws, and a :world in which each takes 200 ms."
  [op]
  (let [draws (atom 0)]
    {:draws draws
     :gen   #(do (swap! draws inc) (op))
     :world #(assoc (toy/world %) :clock (fn [] (* 200000000 @draws)))}))

(defn- start [gen world]
  (chooser/refresh (chooser/chooser gen [:n1] {} (world 0)) (world 0)))

(defn- decision [c]
  {:op {:decision 1}, :offer (:id (first (chooser/offers c)))})

(deftest a-slow-strand-is-drawn-from-for-a-small-part-of-the-time
  (let [{:keys [draws gen world]} (slow #(hash-map :f :bump, :value (rand)))
        c (reduce #(chooser/refresh %1 (world %2)) (start gen world) (range 0 60 0.1))]
    (is (= [:bump] (map (comp :f :op) (chooser/offers c))))
    (is (<= 10 @draws 32) "30 draws take a tenth of a minute")))

(deftest a-slow-offer-is-drawn-again-before-it-runs
  (let [member (atom "n1")
        {:keys [draws gen world]} (slow #(if @member {:f :evict, :value @member} :pending))
        c      (start gen world)
        before @draws
        c      (reduce #(chooser/observe %1 (world 0.1) {:f :other} %2) c [false true])
        decide #(nth (iterate (fn [next] (chooser/propose next (world 0.2) (decision c) false)) c) 2)]
    (is (= before @draws) "another strand's op is no reason to draw")
    (reset! member "n2")
    (is (= "n2" (:value (:op (:proposal (decide))))))
    (reset! member nil)
    (is (= [nil 1] ((juxt :proposal :declined) (decide))))))

(deftest a-slow-pair-is-known-without-the-whole-lookahead
  (let [{:keys [draws gen world]} (slow (constantly {:f :break}))
        c (chooser/propose (start (toy/->FlipFlop [gen {:f :mend}] 0) world) (world 0) nil false)]
    (is (= [:break :mend] (:pair (first (:strands c)))))
    (is (= 6 @draws))))

(deftest nothing-waits-long-for-a-draw-that-hangs
  (let [hung  #(assoc (toy/world %) :later (fn [_] (promise)))
        c     (start (toy/->Any [(toy/kills [:one]) (repeat {:f :evict})]) toy/world)
        asked (decision c)
        c     (reduce #(chooser/observe %1 (hung 1) {:f :other} %2) c [false true])]
    (is (= 3000000000 (chooser/offers-due c)))
    (is (= [nil nil] ((juxt :proposal :declined) (chooser/propose c (hung 2) asked false))))
    (is (= [[] 1] ((juxt chooser/offers :declined) (chooser/propose c (hung 3) asked false))))
    (is (:proposal (chooser/propose c (hung 3) {:op {:f :kill, :value ["n1"], :decision 2}} false)))))
