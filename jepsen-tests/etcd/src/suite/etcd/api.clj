(ns suite.etcd.api
  "etcd's v3 API, through its JSON gateway. Keys and values are stored as EDN."
  (:require [clojure.data.json :as json]
            [clojure.edn :as edn]
            [suite.failure :as failure])
  (:import (java.io InputStream IOException)
           (java.net ConnectException URI)
           (java.net.http HttpClient HttpClient$Version HttpConnectTimeoutException HttpRequest
                          HttpRequest$BodyPublishers HttpResponse HttpResponse$BodyHandlers
                          HttpTimeoutException)
           (java.time Duration)
           (java.util Base64)
           (java.util.concurrent Executor)))

(set! *warn-on-reflection* true)

(def ^:private timeout (Duration/ofSeconds 1))

(def ^:private whole-store-timeout (Duration/ofSeconds 20))

(def ^:dynamic *on-revision*
  "Is told the store's revision after each read and write."
  (constantly nil))

(def ^:private http
  ;; Not HttpURLConnection: it repeats a POST whose connection broke, and a write
  ;; that is applied twice looks like a bug in the database.
  (delay (-> (HttpClient/newBuilder)
             (.version HttpClient$Version/HTTP_1_1)
             (.connectTimeout timeout)
             ;; None of its tasks blocks, and handing them to a pool costs more than they do.
             (.executor (reify Executor (execute [_ task] (.run task))))
             (.build))))

(def port 2379)

(defn client-url [node] (str "http://" node ":" port))

(defn- post! ^HttpResponse [node path body timeout handler]
  (let [request (-> (HttpRequest/newBuilder (URI. (str (client-url node) "/v3/" path)))
                    (.timeout timeout)
                    (.POST (HttpRequest$BodyPublishers/ofString (json/write-str body)))
                    (.build))]
    (try (.send ^HttpClient @http request handler)
         (catch ConnectException _ (throw (failure/definite :connection-refused)))
         (catch HttpConnectTimeoutException _ (throw (failure/definite :connect-timeout)))
         (catch HttpTimeoutException _ (throw (failure/indefinite :timeout)))
         (catch IOException _ (throw (failure/indefinite :connection-lost))))))

(defn call!
  "Posts a request to a node, and returns its reply."
  ([node path body] (call! node path body timeout))
  ([node path body timeout]
   (let [response (post! node path body timeout (HttpResponse$BodyHandlers/ofString))]
     (if (= 200 (.statusCode response))
       (json/read-str (.body response) :key-fn keyword)
       (throw (failure/indefinite (.body response)))))))

(defn revision [reply]
  (-> reply :header :revision parse-long))

(defn- kv! [node request body]
  (doto (call! node (str "kv/" request) body)
    (-> revision *on-revision*)))

(defn- encode [x]
  (.encodeToString (Base64/getEncoder) (.getBytes (pr-str x) "UTF-8")))

(defn- decode [^String text]
  (edn/read-string (String. (.decode (Base64/getDecoder) text) "UTF-8")))

(defn- range-of [k serializable?]
  {:key (encode k), :serializable (boolean serializable?)})

(defn- put [k v]
  {:key (encode k), :value (encode v)})

(defn read!
  "A key's value, or nil."
  [node k serializable?]
  (some-> (failure/without-effect (kv! node "range" (range-of k serializable?)))
          :kvs first :value decode))

(defn write!
  "Returns the write's revision."
  [node k v]
  (revision (kv! node "put" (put k v))))

(defn delete! [node k]
  (kv! node "deleterange" {:key (encode k)}))

(defn watch!
  "Returns the stream of a new watch on a key, with a reply on each line. With no `start` revision, it starts now."
  ^InputStream [node k start]
  (.body (post! node "watch" {:create_request {:key (encode k), :start_revision (or start 0)}}
                timeout (HttpResponse$BodyHandlers/ofInputStream))))

(defn watched
  "The [revision value] of each write in a watch's reply, or nil if the reply ends the watch."
  [line]
  (let [{:keys [result]} (json/read-str line :key-fn keyword)]
    (when (and result (not (:canceled result)))
      (mapv (fn [{:keys [kv]}] [(parse-long (:mod_revision kv)) (decode (:value kv))]) (:events result)))))

(defn cas!
  "Sets a key to `to` if it holds `from`, and returns whether it did."
  [node k from to]
  (-> (kv! node "txn" {:compare [{:key (encode k), :target "VALUE", :result "EQUAL", :value (encode from)}]
                       :success [{:request_put (put k to)}]})
      :succeeded
      boolean))

(defn- snapshot
  "The keys that exist, each with its :value and :mod_revision, at one instant."
  [node ks serializable?]
  (let [reads (for [k ks] {:request_range (range-of k serializable?)})
        reply (failure/without-effect (kv! node "txn" {:success reads}))]
    (into {} (for [response (:responses reply)
                   entry    (:kvs (:response_range response))]
               [(decode (:key entry)) (update entry :value decode)]))))

(defn transact!
  "As suite.client/transact!. Reads, and then writes if no key that it read has changed."
  [node ks writes serializable?]
  (let [entries   (snapshot node ks serializable?)
        found     (update-vals entries :value)
        puts      (for [[k v] (writes found)] {:request_put (put k v)})
        unchanged (for [k ks]
                    {:key (encode k), :target "MOD", :result "EQUAL"
                     :mod_revision (get-in entries [k :mod_revision] "0")})]
    (when (and (seq puts)
               (not (:succeeded (kv! node "txn" {:compare unchanged, :success puts}))))
      (throw (failure/definite :conflict)))
    found))

(defn whole-store
  "The node's own copy of every key, once it has applied everything committed so far."
  [node options]
  (let [no-bound "AA=="]
    (call! node "kv/range" (assoc options :key no-bound, :range_end no-bound) whole-store-timeout)))

(defn all-keys [node]
  (map (comp decode :key) (:kvs (whole-store node {:keys_only true}))))

(defn grant!
  "Returns the id of a new lease, which is also the one key that it holds."
  [node seconds]
  (let [id (parse-long (:ID (call! node "lease/grant" {:TTL seconds})))]
    (kv! node "put" (assoc (put id true) :lease (str id)))
    id))

(defn keep-alive!
  "Renews a lease, and then reads its key. Returns :gone, :renewed or :unconfirmed. A leader that has been
  replaced may still answer a renewal, so one counts only if the read finds the cluster in the same term."
  [node id]
  (let [renewal (:result (call! node "lease/keepalive" {:ID (str id)}))
        read    (kv! node "range" (range-of id false))
        term    (comp :raft_term :header)]
    (cond (empty? (:kvs read))              :gone
          (= "0" (:TTL renewal "0"))        :unconfirmed
          (not= (term renewal) (term read)) :unconfirmed
          :else                             :renewed)))

(defn await-current!
  "Returns the latest revision once the node has applied it, and all else committed so far."
  [node]
  (-> (call! node "kv/range" (range-of :any false)) :header :revision))

(defn leads? [node]
  (let [{:keys [header leader]} (call! node "maintenance/status" {})]
    (= leader (:member_id header))))

(defn current-node
  "One of the nodes that has applied everything committed so far."
  [nodes]
  (failure/on-any nodes #(doto % await-current!)))
