(ns ^:no-doc qnemesis.naming.pairing
  "Finds the healing of each fault among the names of one scope. See qnemesis.naming."
  (:require [qnemesis.naming.name :as name]
            [qnemesis.naming.words :as w]))

(set! *warn-on-reflection* true)

(defn- unpaired? [n]
  (and (name/fault? n) (empty? (:healed-by n))))

(defn- same-family? [healing fault]
  (and (:family healing) (= (:family healing) (:family fault))))

(defn- names-the-fault?
  "Pairs :stop-x with :start-x, and :heal-x or :unx with :x. No repair brings a removed node back."
  [healing fault]
  (and (or (nil? (:family healing)) (same-family? healing fault))
       (w/same? (:about healing) (:about fault))
       (not (and (= :membership (:family fault)) (name/upkeep? healing)))))

(defn- is-its-opposite?
  "Pairs :start-pd with :kill-pd, and :resume with :pause-leader."
  [healing fault]
  (and (same-family? healing fault)
       (some #(w/same? (:subject healing) %) [(:subject fault) (w/without (:subject fault) w/target)])))

(defn- names-its-object?
  "Pairs :heal-node with :kill-node, and :heal-network with :slow-network."
  [healing fault]
  (and (name/has? healing w/healer) (seq (:about healing)) (w/within? (:about healing) (:words fault))
       (not= :membership (:family fault))))

(defn- covers-its-family?
  "Pairs :start with :kill-pd. A bare :heal or :stop is Jepsen's word for the network."
  [healing fault]
  (if (or (name/is? healing "heal") (name/is? healing "stop"))
    (= :network (:family fault))
    (and (same-family? healing fault) (w/within? (:subject healing) (:subject fault)))))

(defn- cure-all? [healing]
  (and (name/has? healing #{"heal" "recover"}) (w/within? (:about healing) ["all" "everything" "cluster"])))

(defn- heals-everything? [healing fault]
  (and (cure-all? healing) (not= :membership (:family fault))))

(defn- could-heal-anything?
  "Holds for healing that has found no fault, and doesn't say what it is for."
  [{:keys [used? declared? family about] :as healing}]
  (and (not used?)
       (or (and declared? (nil? family))
           (and (not (name/has? healing #{"restart"})) (not= :clock family) (nil? (w/family-of about))
                (or (empty? about) (not (name/has? healing w/switch-off)))))))

(defn- apply-rule [peers heals? candidate?]
  (let [places #(filter (comp % peers) (range (count peers)))]
    (reduce (fn [paired [fault healing]]
              (let [{:keys [role family]} (peers fault)]
                (cond-> (update-in paired [fault :healed-by] conj (:f (peers healing)))
                  ;; A permanent fault uses up no healing but the restart that :kill-and-wipe needs.
                  (or (not= :permanent role) (= :process family)) (assoc-in [healing :used?] true))))
            peers
            (for [fault   (places unpaired?)
                  healing (places #(and (= :healing (:role %)) (candidate? %)))
                  :when   (heals? (peers healing) (peers fault))]
              [fault healing]))))

(defn- pair-unknowns [peers]
  (let [unknown? #(= :unknown (:role %))
        lone?    (= 1 (count (filter (every-pred unknown? unpaired?) peers)))]
    (apply-rule peers #(and (unknown? %2) (or (cure-all? %1) (and lone? (could-heal-anything? %1)))) any?)))

(defn pair-up
  "The rules run from the surest down, and a fault keeps what the first rule to match it gives."
  [peers]
  (let [spare? (complement :used?)]
    (-> peers
        (apply-rule names-the-fault? any?)
        (apply-rule is-its-opposite? any?)
        (apply-rule names-its-object? any?)
        (apply-rule covers-its-family? spare?)
        (apply-rule heals-everything? spare?)
        pair-unknowns)))
