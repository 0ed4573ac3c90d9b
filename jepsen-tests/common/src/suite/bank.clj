(ns suite.bank
  "Jepsen's bank workload: transfers between accounts, whose total must not change."
  (:require [jepsen.tests.bank :as bank]
            [suite.client :as client]))

(defn- open-accounts! [connection {:keys [accounts total-amount]}]
  (client/transact! connection accounts
                    #(when (empty? %)
                       (assoc (zipmap accounts (repeat 0)) (first accounts) total-amount))))

(defn- transfer
  "The new balances, or nil if the money isn't there."
  [{:keys [from to amount]} balances]
  (when (<= amount (get balances from 0))
    {from (- (balances from) amount)
     to   (+ (get balances to 0) amount)}))

(defn- apply-op! [connection test {{:keys [from to] :as request} :value :as op}]
  (case (:f op)
    :read     (assoc op :type :ok, :value (client/transact! connection (:accounts test) (constantly nil)))
    :transfer (if (transfer request (client/transact! connection [from to] #(transfer request %)))
                (assoc op :type :ok)
                (assoc op :type :fail))))

(defn workload [connect]
  (assoc (bank/test) :client (client/client connect open-accounts! apply-op!)))
