(ns qnemesis.examples.suite
  "A Jepsen suite that knows nothing of qnemesis, for the launcher to run."
  (:require [jepsen.checker :as checker]
            [jepsen.cli :as cli]
            [jepsen.generator :as gen]
            [jepsen.nemesis :as nemesis]
            [jepsen.nemesis.combined :as combined]
            [jepsen.nemesis.membership :as membership]
            [jepsen.nemesis.membership.state :as state]
            [qnemesis.dummy :as dummy]))

(def ^:private tutorial
  {:nemesis         (nemesis/partition-random-halves)
   :generator       (cycle [(gen/sleep 600) {:type :info, :f :start}
                            (gen/sleep 600) {:type :info, :f :stop}])
   :final-generator {:type :info, :f :stop}})

;; One node at a time may be out, and nothing may change until the nodes agree on that.
(defrecord Members [cluster node-views view pending]
  state/State
  (setup! [this _] this)
  (node-view [_ _ _] @cluster)
  (merge-views [_ _] @cluster)
  (fs [_] #{:evict :readmit})
  (op [_ test]
    (let [absent (remove (set view) (:nodes test))]
      (cond (or (nil? view) (seq pending)) :pending
            (seq absent) {:type :info, :f :readmit, :value (first absent)}
            :else        {:type :info, :f :evict, :value (rand-nth (vec view))})))
  (invoke! [_ test {:keys [f value] :as op}]
    (let [before (count @cluster)
          whole? (= before (count (:nodes test)))
          after  (count (swap! cluster (if (= :evict f) disj conj) value))]
      (assoc op :legal? (and (not= before after) (= whole? (= :evict f))))))
  (resolve [this _] this)
  (resolve-op [this _ _] (when (= view @cluster) this))
  (teardown! [_ _]))

(defn- members [nodes]
  (let [cluster (atom (set nodes))]
    (-> (membership/package {:faults #{:membership}, :interval 600
                             :membership {:state (map->Members {:cluster cluster})}})
        (assoc :perf #{{:name "members", :start #{:evict}, :stop #{:readmit}}}
               :final-generator (gen/time-limit 5 (fn [] (when-let [node (first (remove @cluster nodes))]
                                                           {:type :info, :f :readmit, :value node})))))))

(defn- composed [nodes]
  (combined/compose-packages [(dummy/package {:faults #{:partition}, :interval 600}) (members nodes)]))

(defn test-map [{:keys [shape time-limit]}]
  (let [package (if (= "membership" shape) (composed ["n1" "n2" "n3"]) tutorial)
        test    (dummy/test-map shape time-limit (gen/stagger 1/10 (repeat {:f :read})) package)
        steps   [(:generator test) (gen/log "Final reads") (gen/clients (gen/each-thread {:f :final-read}))]]
    (assoc test
           :checker   (checker/stats)
           :generator (if (= "hidden" shape) (delay steps) (apply gen/phases steps)))))

(defn commands []
  (let [opt-spec [[nil "--shape NAME" "tutorial, membership or hidden"]]]
    (merge (cli/single-test-cmd {:test-fn test-map, :opt-spec opt-spec})
           (cli/test-all-cmd {:tests-fn (comp list test-map), :opt-spec opt-spec}))))

(defn -main [& args]
  (cli/run! (commands) args))
