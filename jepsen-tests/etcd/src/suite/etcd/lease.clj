(ns suite.etcd.lease
  "All clients keep the same leases alive, each through its own node. A lease that has
  always been renewed in time must keep its key. One that lapsed even once is promised nothing more,
  since a leader may have decided to revoke it, and that can take effect at any later time.

  A :keep-alive names a slot, and grants a lease for it if the last one is old, lapsed or gone. It
  completes with the :lease and an :outcome, which is :granted or one of suite.etcd.api/keep-alive!'s."
  (:require [jepsen.checker :as checker]
            [jepsen.history :as history]
            [jepsen.util :as util]
            [suite.client :as client]
            [suite.etcd.api :as api]
            [suite.etcd.client :as etcd]))

(def ^:private ttl-seconds "Long enough to outlast an election." 5)

(def ^:private slots 32)

(def ^:private held-nanos "After this a lease is left to expire." (util/secs->nanos 60))

(def ^:private promised-nanos
  "A tenth less than the TTL, as the nodes' clocks may run faster than ours."
  (util/secs->nanos (* 0.9 ttl-seconds)))

(defn- keep-alive! [leases {:keys [node]} _test {slot :value :as op}]
  (let [now                          (util/linear-time-nanos)
        {:keys [id granted renewed]} (@leases slot)
        held?                        (and id (< (- now granted) held-nanos) (< (- now renewed) promised-nanos))
        [id outcome]                 (if held?
                                       [id (api/keep-alive! node id)]
                                       [(api/grant! node ttl-seconds) :granted])]
    (swap! leases update slot
           (fn [lease]
             (cond (= :granted outcome)  {:id id, :granted now, :renewed now}
                   (not= id (:id lease)) lease
                   (= :renewed outcome)  (update lease :renewed max now)
                   (= :gone outcome)     nil
                   :else                 lease)))
    (assoc op :type :ok, :value {:slot slot, :lease id, :outcome outcome})))

(defn- promised-until
  "When a lease may first expire. A renewal may have happened at any moment of its op, so it must have
  ended in time, and counts from when it began."
  [ops]
  (reduce (fn [until {:keys [began time outcome]}]
            (if (or (= :granted outcome) (and (= :renewed outcome) (<= time until)))
              (max until (+ began promised-nanos))
              until))
          0
          ops))

(defn- lost-early [ops]
  (let [until (promised-until ops)]
    (when-let [gone (first (filter #(and (= :gone (:outcome %)) (< (:time %) until)) ops))]
      {:op gone, :promised-until until})))

(defn check [history]
  (let [ops      (for [op history :when (and (= :ok (:type op)) (= :keep-alive (:f op)))]
                   (merge (select-keys op [:index :time :type :process :f])
                          (:value op)
                          {:began (:time (history/invocation history op))}))
        early    (sort-by (comp :time :op) (keep lost-early (vals (group-by :lease ops))))
        outcomes (frequencies (map :outcome ops))]
    (merge {:outcomes outcomes}
           (cond (seq early)         (assoc (first early) :valid? false, :anomaly :expired-early, :count (count early))
                 (:renewed outcomes) {:valid? true}
                 :else               {:valid? :unknown, :why "No lease was renewed in time; try a higher --rate."}))))

(defn workload [_options]
  {:client    (client/client etcd/connect (partial keep-alive! (atom {})))
   :generator (map (fn [slot] {:f :keep-alive, :value slot}) (cycle (range slots)))
   :checker   (reify checker/Checker
                (check [_ _ history _] (check history)))})
