(ns ^:no-doc qnemesis.glossary
  "What each of a test's nemesis ops means, as far as is known so far. What the test declares
  counts first, then the order of two ops that alternate, and then their names."
  (:require [qnemesis.declared :as declared]
            [qnemesis.naming :as naming]))

(set! *warn-on-reflection* true)

(def ^:private max-names
  "The server's limit too. A test that makes up names without end must not be slowed by them."
  256)

(defn- alternation-heals?
  "Two faults may take turns as well, and a cycle may open with its healing."
  [meanings {:keys [idle one-shot healing]} [fault cure]]
  (let [{:keys [role healed-by]} (meanings fault)]
    (and (declared/could-heal? meanings fault cure)
         (not-any? #{fault} (concat idle one-shot healing))
         (not-any? #{:one-shot} [role (:role (meanings cure))])
         (or (empty? healed-by) (some #{cure} healed-by)))))

(defn- reread [{:keys [fs declared alternations] :as glossary}]
  (let [meanings (naming/classify fs declared)
        paired   (for [[fault healing] (filter #(alternation-heals? meanings declared %) alternations)]
                   {:fault fault, :healing healing})]
    (assoc glossary :meanings (naming/classify fs (update declared :pairs concat paired)))))

(defn glossary
  "Takes what qnemesis.declared gives, and perhaps the :ineffective values."
  [declared]
  (reread {:declared declared, :fs [], :alternations []}))

(defn learn
  "Takes in fs that the test has shown, and the [first second] fs of each strand that alternates."
  [glossary fs alternations]
  (let [add     (fn [known more] (into known (comp (remove (set known)) (distinct) (take (- max-names (count known)))) more))
        learned (-> glossary (update :fs add fs) (update :alternations add alternations))]
    (if (= learned glossary) glossary (reread learned))))

(defn role
  "As qnemesis.naming/classify gives it."
  [glossary f]
  (get-in glossary [:meanings f :role] :unknown))

(defn healed-by [glossary f]
  (set (get-in glossary [:meanings f :healed-by])))

(defn refusal?
  "As qnemesis.naming/refusal?, with the test's :ineffective values."
  [glossary value]
  (naming/refusal? value (:ineffective (:declared glossary))))
