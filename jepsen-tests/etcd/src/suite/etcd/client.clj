(ns suite.etcd.client
  "The workloads' ops, on etcd."
  (:require [jepsen.independent :as independent]
            [suite.client :as client]
            [suite.etcd.api :as api]
            [suite.register :as register])
  (:import (java.io Closeable)))

(defrecord Connection [node serializable?]
  client/Transactions
  (transact! [_ ks writes] (api/transact! node ks writes serializable?))

  client/Elements
  (add! [_ element] (api/write! node element true))
  (elements [_] (api/all-keys node))

  Closeable
  (close [_]))

(defn connect [test node]
  (->Connection node (:serializable test)))

(defn- register-op! [{:keys [node serializable?]} _test {[k v] :value :as op}]
  (case (:f op)
    :read  (let [found (api/read! node k serializable?)]
             (assoc op :type :ok, :value (independent/tuple k (or found register/absent))))
    :write (do (if (= register/absent v) (api/delete! node k) (api/write! node k v))
               (assoc op :type :ok))
    :cas   (assoc op :type (if (api/cas! node k (first v) (second v)) :ok :fail))))

(def register (client/client connect register-op!))
