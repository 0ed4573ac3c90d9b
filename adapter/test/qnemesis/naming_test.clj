(ns qnemesis.naming-test
  "The cases are those of the Go package, so the two can't drift apart."
  (:require [clojure.edn :as edn]
            [clojure.test :refer [deftest is]]
            [qnemesis.naming :as naming]))

(deftest names-mean-what-they-do-in-go
  (let [cases (edn/read-string (slurp (System/getenv "TEST_NAMING_CASES")))]
    (is (seq cases))
    (doseq [{:keys [fs declared want]} cases]
      (is (= (into {} (for [[f [role effect & healed-by]] want]
                        [f {:role role, :effect effect, :healed-by (vec healed-by)}]))
             (naming/classify fs declared))
          (pr-str fs)))))
