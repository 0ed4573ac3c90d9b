(ns qnemesis.ending-test
  "Which ops heal at the end. qnemesis.time-limit-test has when they run."
  (:require [clojure.test :refer [are deftest is use-fixtures]]
            [qnemesis.chooser :as chooser]
            [qnemesis.ending :as ending]
            [qnemesis.toy :as toy]))

(use-fixtures :once toy/fixture)

(def ^:private world (toy/world 0))

(defn- run [c op completion]
  (-> c (chooser/observe world op false) (chooser/observe world (merge op completion) true)))

(defn- after-fault
  "A chooser that has run the generator's fault with this :f."
  [generator f & [completion]]
  (let [c     (chooser/refresh (chooser/chooser generator ["n1" "n2" "n3"] {:ineffective [:dud]} world) world)
        offer (first (filter #(= f (:f (:op %))) (chooser/offers c)))
        c     (chooser/propose c world (if offer {:op {:decision 1}, :offer (:id offer)} {:op {:f f, :value ["n1"], :decision 1}}) false)]
    (run c (:op (:proposal c)) completion)))

(defn- healing
  "The [f value] of each op that the ending runs, and then the faults left :unhealed."
  [c completion]
  (loop [c c, state nil, ran []]
    (let [{:keys [op] :as state} (ending/step state c world)]
      (if op
        (let [before (chooser/observe (assoc c :proposal {:op op}) world op false)
              after  (chooser/observe before world (merge op completion) true)]
          (recur after (ending/observe state op before after) (conj ran [(:f op) (:value op)])))
        (conj ran (vec (ending/unhealed c)))))))

(defn- ops [& fs] (map #(hash-map :f %) fs))

(deftest each-fault-gets-its-own-healing-and-nothing-else
  (are [generator f expected] (= expected (healing (after-fault generator f) {}))
    (toy/->Any [(cycle (ops :break :mend)) (toy/kills [:one])]) :kill     [[:start :all] []]
    (toy/->Any [(cycle (ops :break :mend)) (toy/kills [:one])]) :break    [[:mend nil] []]
    (cycle (ops :pause :kill :start :resume))                   :pause    [[:resume nil] []]
    (toy/->Mix (mapv repeat (ops :start-packet :reset-clock)))  :start-packet [[]]
    (toy/->Mix (mapv repeat (ops :truncate :heal)))             :truncate [[]]
    (cycle (ops :compact :heal))                                :compact  [[]]))

(deftest healing-goes-on-until-it-has-reached-every-node
  (let [resets (cycle (for [node ["n3" "n1" "n2"]] {:f :reset-clock, :value [node]}))
        c      (after-fault (toy/->Mix [(repeat {:f :bump-clock, :value {"n1" 5, "n2" 7}}) resets]) :bump-clock)]
    (is (= [[:reset-clock ["n1"]] [:reset-clock ["n2"]] []] (healing c {})))))

(deftest healing-that-keeps-failing-is-given-up
  (is (= [[:start :all] [:start :all] [:start :all] [:kill]]
         (healing (after-fault (toy/kills [:one]) :kill) {:error "refused"}))))

(deftest only-what-we-ran-is-healed-and-only-once
  (let [c (chooser/chooser (toy/kills [:one]) ["n1"] {} world)]
    (is (not (chooser/owes? (run c {:f :kill, :value :all} {}))))
    (is (not (chooser/owes? (run (after-fault (toy/kills [:one]) :kill) {:f :start, :value :all} {}))))))

(deftest a-generator-that-is-settling-is-waited-for-but-not-for-good
  (let [next-op (atom {:f :shrink})
        c       (after-fault #(deref next-op) :shrink)
        _       (reset! next-op :pending)
        waiting (ending/step (ending/step nil c world) c (toy/world 1))]
    (is (:waiting? waiting))
    (is (:given-up? (ending/step waiting c (toy/world 11))))
    (reset! next-op {:f :grow})
    (is (= :grow (:f (:op (ending/step waiting c (toy/world 2))))))))

(deftest a-fault-that-was-refused-needs-no-healing
  (are [value owed?] (= owed? (chooser/owes? (after-fault (cycle (ops :shrink :grow)) :shrink {:value value})))
    :conn-refused false
    "Dud"         false
    :timeout      true
    :done         true))

(deftest a-removed-node-is-wiped-only-if-it-can't-come-back-otherwise
  (let [removal {:f :remove-node, :value {:node "n3", :via "n1"}}
        wipes   [{:f :wipe-node, :value "n1"} {:f :wipe-node, :value "n3"}]
        add     {:f :add-node, :value "n3"}
        removed #(after-fault (cons removal (cycle %)) :remove-node)
        stuck   (removed wipes)
        ending  (ending/prepare nil stuck world)
        running (chooser/observe stuck world (:op ending) false)]
    (is (= [:wipe-node "n3"] ((juxt :f :value) (:op ending))))
    (is (:prepared? (ending/prepare (ending/observe ending (:op ending) running stuck) stuck world)) "once is enough")
    (is (:prepared? (ending/prepare nil (removed (conj wipes add)) world)))
    (is (:prepared? (ending/prepare nil (after-fault (toy/->Any [[removal] (cycle wipes)]) :remove-node) world)) "another generator's")
    (is (= [[:add-node "n3"] []] (healing (removed [add]) {})))))
