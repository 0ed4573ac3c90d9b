(ns suite.etcd.revisions
  "The revision never falls: a read or a write reports one no lower than any that was
  reported, by any member, before it began. Each op completes with its last :revision."
  (:require [jepsen.checker :as checker]
            [suite.etcd.api :as api]
            [suite.etcd.layer :as layer]))

(defn- record-revision [_test node _op proceed]
  (let [latest     (volatile! nil)
        completion (binding [api/*on-revision* #(vreset! latest %)] (proceed))]
    (cond-> completion @latest (assoc :revision @latest, :member node))))

(defn recorded
  "For a workload whose reads are linearizable."
  [workload]
  (layer/around-ops workload record-revision))

(defn- step
  "`highest` is the op with the highest revision so far, and `floors` has what that was as each process's op began."
  [{:keys [highest floors] :as state} {:keys [type process revision] :as op}]
  (cond (= :invoke type) (assoc-in state [:floors process] highest)
        (nil? revision)  state
        :else            (let [floor (floors process)
                               seen  (select-keys op [:index :time :type :process :f :member :revision])]
                           (cond-> state
                             (< (:revision highest 0) revision) (assoc :highest seen)
                             (< revision (:revision floor 0))   (update :falls conj {:op seen, :after floor})))))

(defn check [history]
  (let [{:keys [highest falls]} (reduce step {:floors {}, :falls []} history)]
    (if (seq falls)
      (assoc (first falls) :valid? false, :anomaly :fell, :count (count falls))
      {:valid? true, :highest (:revision highest)})))

(def checker
  (reify checker/Checker
    (check [_ _ history _] (check history))))
