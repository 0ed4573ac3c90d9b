(ns suite.membership-test
  (:require [clojure.test :refer [deftest is testing]]
            [jepsen.nemesis.membership.state :as state]
            [suite.failure :as failure]
            [suite.membership :as membership])
  (:import (java.util Random)))

(def ^:private nodes ["n1" "n2" "n3"])
(def ^:private test-map {:nodes nodes, :sessions (zipmap nodes nodes)})

(defn- unreliable-cluster
  "A cluster in an atom. Until it is :calm?, a request may time out and take effect at any later moment."
  [world ^Random random]
  (let [unlucky? #(and (not (:calm? @world)) (.nextBoolean random))
        request! (fn [change]
                   (when (unlucky?)
                     (swap! world update :delayed conj change)
                     (throw (failure/indefinite :timeout)))
                   (swap! world change)
                   (when-let [late (and (zero? (.nextInt random 4)) (peek (:delayed @world)))]
                     (swap! world #(late (update % :delayed pop)))))]
    (reify membership/Cluster
      (members [_ _] (request! identity) (:members @world))
      (remove-member! [_ _ id]
        (request! #(update % :members (partial into {} (remove (comp #{id} val))))))
      (add-member! [_ _ node]
        (let [id (gensym)]
          (request! #(update-in % [:members node] (fnil identity id)))))
      (erase! [_ node]
        (is (not= (get-in @world [:data node]) (get-in @world [:members node] :removed)) "erased a member")
        (swap! world update :data dissoc node))
      (join! [_ _ node id]
        (is (= id (get-in @world [:data node] id)) "joined with another id's data")
        (swap! world assoc-in [:data node] id)
        (request! identity)))))

(defn- step [state]
  (second (state/invoke! state test-map (state/op (dissoc state :rests-until) test-map))))

(deftest without-a-quorum-an-op-fails-at-once-and-the-generator-rests
  (doseq [out [nil {:node "n1", :old-id 1}]]
    (let [calls   (atom 0)
          refuse  #(do (swap! calls inc) (throw (failure/definite :no-leader)))
          cluster (reify membership/Cluster
                    (members [_ _] (refuse))
                    (remove-member! [_ _ _] (refuse)))]
      (is (= :pending (state/op (step (membership/->State cluster out)) test-map)))
      (is (= 1 @calls)))))

(deftest a-failed-removal-leaves-a-node-out-unless-it-was-never-sent
  (doseq [[failed next-f] {failure/definite :shrink, failure/indefinite :grow}]
    (let [cluster (reify membership/Cluster
                    (members [_ _] (zipmap nodes (range)))
                    (remove-member! [_ _ id] (is (int? id)) (throw (failed :no-leader))))
          [done state] (state/invoke! (state/setup! (membership/->State cluster nil) test-map) test-map {:f :shrink, :value "n1"})]
      (is (= (if (= :shrink next-f) [:removal-refused nil] ["n1" :no-leader]) ((juxt :value :error) done)))
      (is (= next-f (:f (state/op (dissoc state :rests-until) test-map)))))))

(deftest late-requests-never-cost-a-member-its-data
  (with-redefs [failure/retry (fn [_ f] (f))]
    (doseq [seed (range 50), most-out [1 2]]
      (testing (str "seed " seed ", " most-out " out")
        (let [ids   (zipmap nodes (range))
              world (atom {:members ids, :data ids, :delayed []})
              start (assoc (membership/->State (unreliable-cluster world (Random. seed)) nil) :ids ids, :most-out most-out)
              state (nth (iterate step start) 300)]
          (is (<= (- 3 most-out) (count (:members @world))))
          (swap! world assoc :calm? true)
          (is (nil? (:out (nth (iterate #(cond-> % (:out %) step) (assoc state :most-out 0)) most-out))))
          (is (= (set nodes) (set (keys (:members @world)))))
          (is (= (:members @world) (:data @world)))
          (is (not= ids (:members @world))))))))

(deftest nodes-leave-up-to-the-limit-and-return-in-order
  (let [ids     (zipmap nodes (range))
        cluster (unreliable-cluster (atom {:members ids, :data ids, :calm? true}) (Random. 0))
        perform (fn [state f node] (state/invoke! state test-map {:f f, :value node}))
        start   (assoc (membership/->State cluster nil) :ids ids, :most-out 2)
        [_ one] (perform start :shrink "n3")
        [_ two] (perform one :shrink "n1")]
    (is (= :not-legal-now (:why (first (perform one :shrink "n3")))))
    (is (= :not-legal-now (:why (first (perform two :shrink "n2")))))
    (is (= {:type :info, :f :grow, :value "n3"} (state/op two test-map)))
    (is (= "n1" (:node (:out (step two)))))))
