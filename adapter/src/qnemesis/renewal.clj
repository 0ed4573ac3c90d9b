(ns ^:no-doc qnemesis.renewal
  "When each strand is drawn from. The draws are a :job on another thread. A quick strand gets one
  ten times a second and after each nemesis op. A slow one rests between jobs, and is
  drawn from in that time only if it has no offer, or its offer is about to run."
  (:require [qnemesis.redraw :as redraw]))

(set! *warn-on-reflection* true)

(def ^:private period-nanos 100000000)

(def ^:private budget-nanos
  "A job makes no optional draws after this long, and one that takes it all shows a slow strand."
  20000000)

(def ^:private rest-factor 10)
(def ^:private max-rest-nanos 5000000000)

(def ^:private good-nanos
  "How long after its draw an offer may run, if the nemesis has done nothing since."
  1000000000)

(def ^:private patience-nanos
  "How long anything waits for a job, beyond what the last one took. A fault may have made the draws hang."
  2000000000)

(defn- resting? [strand now]
  (< now (:rests-until strand 0)))

(defn- start [strand {:keys [now later] :as world} wishes]
  (let [wishes (cond-> (assoc wishes :budget (if (resting? strand now) 0 budget-nanos))
                 (:fault strand) (dissoc :preferred))
        task   #(redraw/redraw strand world wishes)]
    (assoc strand :job {:result     (if (:fault strand) (doto (delay (task)) deref) (later task))
                        :overdue-at (+ now patience-nanos (:spent strand 0))})))

(defn- collect [{{:keys [result overtaken?]} :job :as strand} now]
  (if-not (and result (realized? result))
    strand
    (let [{:keys [spent offer] :as found} @result
          slow?   (<= budget-nanos spent)
          rest-to (+ now (min max-rest-nanos (* rest-factor spent)))
          strand  (cond-> (merge (dissoc strand :job) found)
                    offer (assoc-in [:offer :good-until] (if overtaken? 0 (+ now good-nanos)))
                    (and offer overtaken?) (assoc-in [:offer :stands-until] 0)
                    slow? (assoc :rests-until rest-to))]
      (if (and overtaken? (not (and offer slow?)))
        (assoc strand :renew-at 0)
        (assoc strand :renew-at (max (+ now period-nanos) (:rests-until strand 0)) :awaited? false)))))

(defn tend
  "Takes in a job that is done, and starts one that is due. `wishes` are as for qnemesis.redraw/redraw."
  [strand {:keys [now] :as world} wishes]
  (let [strand (collect strand now)]
    (if (and (nil? (:job strand)) (<= (:renew-at strand) now))
      (-> strand (start world wishes) (collect now))
      strand)))

(defn hurry
  "Makes a job due now."
  [strand]
  (cond-> strand (nil? (:job strand)) (assoc :renew-at 0)))

(defn await-fresh
  "Makes a job due that the server should wait for, unless the strand is slow and has an offer."
  [strand now]
  (if (and (:offer strand) (resting? strand now))
    strand
    (assoc strand :renew-at 0 :awaited? true)))

(defn awaited-until
  "The time up to which the server should wait for the strand's offer, or nil."
  [strand]
  (when (:awaited? strand) (:overdue-at (:job strand))))

(defn offer
  "The strand's offer, unless the draw that would confirm it is overdue."
  [{:keys [offer job]} now]
  (when (< now (:overdue-at job Long/MAX_VALUE)) offer))

(defn confirmed?
  "Whether the strand's offer may run now."
  [strand now]
  (< now (:good-until (:offer strand) 0)))
