(ns ^:no-doc qnemesis.stock
  "Follows an op through a test's nemesis, to see which of Jepsen's own carries it out. Any
  other wrapper may give the op another meaning: jepsen.role's shows the inner nemesis
  fewer nodes. Classes are known by name, so this loads without Jepsen."
  (:require [clojure.string :as str]))

(set! *warn-on-reflection* true)

(defn- maker
  "The record, or the function around the `reify`, that made a nemesis."
  [nemesis]
  (str/replace (str (some-> nemesis class .getName)) #"\$reify__\d+$" ""))

(defn- closed-over [object local]
  (try (.get (doto (.getDeclaredField (class object) local) (.setAccessible true)) object)
       (catch NoSuchFieldException _ nil)))

(defn transparent
  "Marks a wrapper of our own as one that passes each op to `inner` as it came."
  [wrapper inner]
  (vary-meta wrapper assoc ::inner inner))

(defn- performer
  "The maker of the nemesis at which the trail ends, and the :f that it gets."
  [nemesis f]
  (if-let [inner (::inner (meta nemesis))]
    (recur inner f)
    (case (maker nemesis)
      "jepsen.nemesis.Validate"    (recur (:nemesis nemesis) f)
      "jepsen.nemesis$timeout"     (recur (closed-over nemesis "nemesis") f)
      "jepsen.nemesis.FMap"        (recur (:nem nemesis) ((:unlift nemesis) f))
      "jepsen.nemesis.ReflCompose" (recur (get (:nemeses nemesis) (get (:fm nemesis) f)) f)
      "jepsen.nemesis.MapCompose"  (let [[fs inner] (first (filter #((key %) f) (:nemeses nemesis)))]
                                     (recur inner (when fs (fs f))))
      [(maker nemesis) f])))

(def ^:private actions
  {["jepsen.nemesis.combined$db_nemesis" :kill]                   [:harms :kill]
   ["qnemesis.jepsen.power.Nemesis" :power-loss]                  [:harms :kill]
   ["jepsen.nemesis.combined$db_nemesis" :start]                  [:heals :kill]
   ["jepsen.nemesis.combined$db_nemesis" :pause]                  [:harms :pause]
   ["jepsen.nemesis.combined$db_nemesis" :resume]                 [:heals :pause]
   ["jepsen.nemesis.combined$partition_nemesis" :start-partition] [:harms :partition]
   ["jepsen.nemesis.combined$partition_nemesis" :stop-partition]  [:heals :partition]
   ["jepsen.nemesis$partitioner" :start]                          [:harms :grudge]
   ["jepsen.nemesis$partitioner" :stop]                           [:heals :grudge]
   ["jepsen.nemesis$node_start_stopper" :start]                   [:harms :disruption]
   ["jepsen.nemesis$node_start_stopper" :stop]                    [:heals :disruption]})

(defn effect
  "What `fault` does and `healing` undoes, if both reach one of Jepsen's own nemeses unchanged. Of
  :kill, :pause and :partition, it is then known that nodes can stand in for a spec."
  [nemesis fault healing]
  (let [[does effect] (actions (performer nemesis fault))]
    (when (and (= :harms does) (= [:heals effect] (actions (performer nemesis healing))))
      effect)))
