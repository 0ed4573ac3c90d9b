(ns qnemesis.backlog-test
  (:require [clojure.test :refer [deftest is]]
            [qnemesis.backlog :as backlog]))

(defn- small [limits]
  (assoc (backlog/backlog) :limits limits))

(defn- take! [b]
  (let [text (backlog/oldest b)]
    (backlog/remove-oldest! b)
    text))

(defn- drain! [b]
  (doall (repeatedly (backlog/size b) #(take! b))))

(deftest texts-come-back-in-order-and-memory-stays-within-its-limit
  (doseq [seed (range 20)]
    (let [random (java.util.Random. seed)
          b      (small {:memory 100, :disk 1000000})
          texts  (mapv #(apply str % (repeat (.nextInt random (inc (min % 80))) "é")) (range 200))
          most   (atom 0)
          early  (doall (mapcat (fn [text]
                                  (backlog/add! b text)
                                  (swap! most max (reduce + (map count (:memory b))))
                                  (doall (repeatedly (min (backlog/size b) (.nextInt random 3)) #(take! b))))
                                texts))]
      (is (= texts (concat early (drain! b))) seed)
      (is (<= 1 @most 100))
      (is (nil? (:file @(:state b)))))))

(deftest a-full-backlog-keeps-what-it-had
  (let [b (small {:memory 4, :disk 10})]
    (run! #(backlog/add! b %) ["abcd" "efgh"])
    (is (thrown? java.io.IOException (backlog/add! b "ijkl")))
    (is (= ["abcd" "efgh"] (drain! b)))))
