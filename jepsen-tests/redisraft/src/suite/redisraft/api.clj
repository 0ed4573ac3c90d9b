(ns suite.redisraft.api
  "Commands to RedisRaft, and what a node says of its cluster."
  (:require [clojure.string :as str]
            [suite.failure :as failure]
            [suite.resp :as resp]
            [suite.socket :as socket]))

(set! *warn-on-reflection* true)

(def port 6379)

(defn address [node] (str node ":" port))

(defn refusal?
  "Whether an error comes only before a command enters the log. TIMEOUT and NOTLEADER can come after."
  [error]
  (some? (re-find #"^(MOVED|NOCLUSTER|NOLEADER|CLUSTERDOWN|LOADING) |cannot remove leader|voting change" error)))

(defn call! [connection & words]
  (apply resp/call! refusal? connection words))

(defn ask
  "One command, on a connection of its own."
  [node & words]
  (with-open [connection (socket/connect node port)]
    (apply call! connection words)))

(defn- fields [pattern text]
  (into {} (map (fn [[_ k v]] [k v])) (re-seq pattern text)))

(defn parse-status
  "A node's own :id and :state, whether it :leads? and is a :voter?, and the
  :peers that it knows, each with :node, :id, :voter? and :leads?."
  [text]
  (let [own (fields #"(?m)^(?:raft_)?(\w+):(.*)$" text)]
    {:id     (own "node_id")
     :state  (own "state")
     :leads? (= "leader" (own "role"))
     :voter? (= "yes" (own "is_voting"))
     :peers  (for [[k v] own
                   :when (re-matches #"node\d+" k)
                   :let  [{:strs [addr id voting]} (fields #"(\w+)=([^,]*)" v)]]
               {:node addr, :id id, :voter? (= "yes" voting), :leads? (= id (own "leader_id"))})}))

(defn status [module node]
  (parse-status (failure/without-effect (apply ask node (:status-command module)))))

(defn leader-known-to [module node]
  (let [{:keys [leads? peers]} (status module node)]
    (or (when leads? node)
        (:node (first (filter :leads? peers)))
        (throw (failure/definite :no-leader)))))

(defn leaders
  "The nodes that say that they lead, in the order given."
  [module nodes]
  (failure/nodes-where nodes #(:leads? (status module %))))

(defn committed-members
  "Nodes to their ids, as a leader has them. The first write makes its view current,
  and the second can't commit unless that view has."
  [module leader]
  (let [barrier!           #(ask leader "INCR" "barrier")
        _                  (barrier!)
        {:keys [id peers]} (status module leader)]
    (barrier!)
    ;; An interrupted join can leave a second id at an address. Only the real one gets a vote.
    (assoc (into {} (map (juxt :node :id)) (sort-by :voter? peers)) leader id)))
