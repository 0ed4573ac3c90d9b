(ns qnemesis.wire-test
  (:require [clojure.edn :as edn]
            [clojure.test :refer [deftest is]]
            [qnemesis.pace :as pace]
            [qnemesis.wire :as wire]))

(defn- sent [op]
  (let [out (StringBuilder.)]
    ((wire/op-writer) out 3 op)
    (edn/read-string (str out))))

(deftest a-client's-value-and-error-stay-behind
  (is (= {:index 3, :time 5, :type :info, :process 2, :f :write, :error true}
         (sent {:time 5, :type :info, :process 2, :f :write, :value "secret", :node "n1"
                :exception {:password "secret"}}))))

(deftest a-nemesis-op-keeps-its-value-whatever-the-printer's-settings
  (let [op {:time 5, :type :info, :process :nemesis, :f [:db :kill], :decision 4
            :value {:a/x ["n1" "n2" "n3"], :a/y #{"n\"4\\f"}}}]
    (binding [*print-length* 1, *print-level* 1, *print-namespace-maps* true]
      (is (= (assoc op :index 3) (sent op))))))

(deftest what-edn-lacks-becomes-plain
  (is (= [":a b" ":25%" 0.25 "NaN" 1.0 "java.lang.Object" "java.util.regex.Pattern" "a b" 256]
         (-> (wire/plain [(keyword "a b") :25% 1/4 ##NaN 1N (Object.) #"x" "a\fb" (range)])
             wire/edn
             edn/read-string
             (update 8 count)))))

(deftest a-paced-clock-scales-delays-and-never-jumps
  (let [clock (-> pace/start (pace/at-speed 100 4) (pace/at-speed 200 2))]
    (is (= 500 (pace/scaled-time clock 200)))
    (is (= 250 (:time (pace/real-op clock 200 {:time 600}))))
    (is (= {:type :sleep, :value 2.5, :time 200}
           (pace/real-op clock 200 {:type :sleep, :value 5, :time 400})))))
