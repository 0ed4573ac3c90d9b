(ns suite.failure-test
  (:require [clojure.test :refer [deftest is]]
            [jepsen.util :as util]
            [suite.failure :as failure]))

(defn- retried
  "Retries for three seconds a request that takes two, and succeeds at the given attempt."
  [good-attempt]
  (let [attempts (atom 0)
        request  #(let [n (swap! attempts inc)]
                    (if (= good-attempt n) :done (throw (failure/indefinite n))))]
    (with-redefs [util/linear-time-nanos #(util/secs->nanos (* 2 @attempts))]
      (failure/recover #(failure/retry 3 request) #(select-keys % [:error :definite?])))))

(deftest a-slow-request-is-not-repeated-after-the-deadline
  (is (= :done (retried 2)))
  (is (= {:error 2, :definite? false} (retried 3))))

(deftest a-node-that-fails-to-answer-is-left-out
  (is (= [1 3] (failure/nodes-where (range 6) #(if (= 5 %) (throw (failure/indefinite :timeout)) (odd? %))))))
