(ns suite.etcd.register
  "Reads, writes and compare-and-sets on independent keys."
  (:require [jepsen.client :as client]
            [jepsen.independent :as independent]
            [suite.etcd.api :as api]
            [suite.register :as register]))

(defn- apply-op! [node serializable? {[k v] :value :as op}]
  (case (:f op)
    :read  (let [found (api/read! node k serializable?)]
             (assoc op :type :ok, :value (independent/tuple k (or found register/absent))))
    :write (do (api/write! node k v)
               (assoc op :type :ok))
    :cas   (assoc op :type (if (api/cas! node k (first v) (second v)) :ok :fail))))

(defrecord Client [serializable? node]
  client/Client
  (open! [this _ node] (assoc this :node node))
  (setup! [_ _])
  (invoke! [_ _ op] (api/complete op (= :read (:f op)) #(apply-op! node serializable? op)))
  (teardown! [_ _])
  (close! [_ _]))

(defn workload [options]
  (register/workload options (->Client (:serializable options) nil)))
