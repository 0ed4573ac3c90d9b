(ns ^:no-doc qnemesis.pace
  "A clock that runs faster or slower than the test's, and never jumps when its
  speed changes. Under :jepsen-matched the test's own generator lives on it.")

(set! *warn-on-reflection* true)

(def start
  "The clock at the start of a run."
  {:real 0, :scaled 0, :speed 1})

(defn scaled-time
  "What the clock reads at the test's time `now`."
  [{:keys [real scaled speed]} now]
  (+ scaled (long (* speed (- now real)))))

(defn at-speed
  "The clock, running at `speed` from now on."
  [clock now speed]
  (if (== speed (:speed clock))
    clock
    {:real now, :scaled (scaled-time clock now), :speed speed}))

(defn real-op
  "Moves an op that was scheduled on this clock to the test's, and scales its sleep."
  [{:keys [speed] :as clock} now op]
  (let [wait (max 0 (- (:time op) (scaled-time clock now)))]
    (cond-> (assoc op :time (+ now (long (Math/ceil (/ wait (double speed))))))
      (= :sleep (:type op)) (update :value / (double speed)))))
