(ns suite.failure
  "How a request to a database fails. A failure is definite only if the request
  can't have had an effect, and never will. Calling any other one definite would
  make a correct database look wrong."
  (:require [jepsen.util :as util])
  (:import (clojure.lang ExceptionInfo)))

(defn- failure [error definite?]
  (ex-info (str error) {:type ::failed, :error error, :definite? definite?}))

(defn definite [error] (failure error true))
(defn indefinite [error] (failure error false))

(defn rethrow
  "Throws again a failure that `recover` handed over."
  [{:keys [error definite?]}]
  (throw (failure error definite?)))

(defn recover
  "Returns (f), or else (on-failure {:error … :definite? …}). Other exceptions pass."
  [f on-failure]
  (try (f)
       (catch ExceptionInfo e
         (if (= ::failed (:type (ex-data e)))
           (on-failure (ex-data e))
           (throw e)))))

(defmacro without-effect
  "Runs requests that change nothing for good, so that any failure is definite."
  [& body]
  `(recover (fn [] ~@body) #(throw (definite (:error %)))))

(defn completion
  "A client's op, as failed or indeterminate."
  [op {:keys [error definite?]}]
  (assoc op :type (if definite? :fail :info), :error error))

(defn on-any
  "Returns (f node) for the first node, in random order, on which it doesn't fail."
  [nodes f]
  (let [[node & more] (shuffle nodes)]
    (if more
      (recover #(f node) (fn [_] (on-any more f)))
      (f node))))

(defn nodes-where
  "The nodes for which (pred node) is true and doesn't fail. All are asked at once."
  [nodes pred]
  (filterv some? (util/real-pmap (fn [node] (when (recover #(pred node) (constantly false)) node)) nodes)))

(defn retry
  "Calls f until it doesn't fail. Throws the first failure to come after some seconds."
  [seconds f]
  (let [deadline (+ (util/linear-time-nanos) (util/secs->nanos seconds))
        again    (fn [failed]
                   (if (< (util/linear-time-nanos) deadline)
                     ::again
                     (rethrow failed)))]
    (loop []
      (let [result (recover f again)]
        (if (= ::again result)
          (do (Thread/sleep 200) (recur))
          result)))))
