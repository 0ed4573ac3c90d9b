(ns suite.membership
  "Membership changes, through jepsen.nemesis.membership. :shrink asks the cluster
  to remove a node, and leaves it running. :grow brings it back, empty and under a
  new id. One node is out at a time, or as many as the option :most-out says;
  they come back in the order in which they left.

  Other faults can interrupt either, and a request that timed out can take effect
  later. So a node's data is erased only once its removal is known to be committed,
  and no id is used twice. An op that didn't finish has an :error, and the next
  :grow carries on from there. A :shrink that surely did nothing is :removal-refused
  instead, or qnemesis would wait for a :grow that is never offered.

  An op blocks the nemesis, so without a quorum it fails at once and the generator
  rests. Otherwise futile ops would crowd out the healing that they wait for."
  (:require [jepsen.control :as c]
            [jepsen.generator :as gen]
            [jepsen.nemesis.membership :as membership]
            [jepsen.nemesis.membership.state :as state]
            [jepsen.random :as rand]
            [jepsen.util :as util]
            [suite.failure :as failure]))

(defprotocol Cluster
  "What a DB needs for membership changes. Each may throw a suite.failure."
  (members [db test] "Nodes to their ids, in a committed configuration no older than this call.")
  (remove-member! [db test id])
  (add-member! [db test node] "Asks the cluster to add the node, under an id never used before.")
  (erase! [db node] "On the node: kills it, deletes its data, and keeps it from starting until join!.")
  (join! [db test node id] "On the node: starts it, and fails unless it is a full member by now."))

(def ^:private grow-seconds
  "How long a :grow that found a quorum keeps trying, for its node to start and catch up."
  3)

(def ^:private rest-seconds
  "How long no op is offered after one failed."
  3)

(defn- leave [state departure]
  (if (:out state)
    (update state :also-out #(conj (vec %) departure))
    (assoc state :out departure)))

(defn- rejoin [{:keys [also-out] :as state} node id]
  (-> state
      (assoc :out (first also-out), :also-out (rest also-out))
      (assoc-in [:ids node] id)))

(defn- removable [{:keys [out also-out most-out] :or {most-out 1}} test]
  (let [gone (set (keep :node (cons out also-out)))]
    (when (< (count gone) most-out)
      (remove gone (:nodes test)))))

(defn- shrink!
  "Goes by the last known id, so that it is one request, and can reach a leader that has lost its quorum."
  [db test node progress]
  (let [id     (get-in @progress [:ids node])
        leave! #(vswap! progress leave {:node node, :old-id id})]
    (failure/recover #(do (remove-member! db test id) (leave!))
                     (fn [{:keys [error definite?]}]
                       (when-not definite? (leave!))
                       (throw (failure/indefinite error))))))

(defn- try-to-grow! [db test progress]
  (let [{:keys [node old-id erased?]} (:out @progress)
        current-id #(get (members db test) node)]
    (when-not erased?
      (when (= old-id (current-id))
        (remove-member! db test old-id))
      (when (= old-id (current-id))
        (throw (failure/indefinite :still-a-member)))
      (c/with-node test node (erase! db node))
      (vswap! progress assoc-in [:out :erased?] true))
    (let [id (or (current-id)
                 (do (add-member! db test node) (current-id))
                 (throw (failure/indefinite :not-added)))]
      (c/with-node test node (join! db test node id))
      (vswap! progress rejoin node id))))

(defn- grow! [db test progress]
  (members db test)
  (failure/retry grow-seconds #(try-to-grow! db test progress)))

(defn- grow-op [state]
  (when-let [node (:node (:out state))]
    {:type :info, :f :grow, :value node}))

(defn- shrink-op [state test]
  (when-let [nodes (seq (removable state test))]
    {:type :info, :f :shrink, :value (rand/nth (vec nodes))}))

(defn- legal? [state test {:keys [f value]}]
  (case f
    :shrink (some #{value} (removable state test))
    :grow   (:out state)))

(defrecord State [db out]
  state/State
  (setup! [this test] (assoc this :ids (failure/retry 60 #(members db test))))
  ;; A node's own view may be stale or uncommitted, so each op asks the cluster instead.
  (node-view [_ _ _] nil)
  (merge-views [_ _] nil)
  (fs [_] #{:shrink :grow})
  (op [this test]
    (if (some-> (:rests-until this) (> (util/linear-time-nanos)))
      :pending
      (rand/nth (filterv some? [(grow-op this) (shrink-op this test)]))))
  (invoke! [this test op]
    (let [progress (volatile! this)
          change!  #(case (when (legal? this test op) (:f op))
                      :shrink (shrink! db test (:value op) progress)
                      :grow   (grow! db test progress)
                      (throw (failure/definite :not-legal-now)))
          error    (failure/recover #(do (change!) nil) :error)
          done     (cond (nil? error)                                 op
                         (and (= :shrink (:f op)) (= this @progress)) (assoc op :value :removal-refused, :why error)
                         :else                                        (assoc op :error error))]
      [done (assoc @progress
                   :rests-until (when error (+ (util/linear-time-nanos) (util/secs->nanos rest-seconds))))]))
  (resolve [this _] this)
  (resolve-op [this _ _] this)
  (teardown! [_ _]))

(defn package [{:keys [db nodes most-out] :or {most-out 1} :as options}]
  (when (< (count nodes) 3)
    (throw (IllegalArgumentException. "Membership changes need three nodes or more.")))
  (let [state   (assoc (->State db nil) :most-out most-out)
        package (membership/package (assoc options :membership {:state state}))]
    (assoc package
           :final-generator (->> (fn [] (grow-op @(:state package))) (gen/delay 2) (gen/limit 15))
           :perf #{{:name "membership", :start #{:shrink}, :stop #{:grow}, :color "#9AE48B"}})))
