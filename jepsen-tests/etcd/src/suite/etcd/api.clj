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

(defn- post! ^HttpResponse [node path body handler]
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
  [node path body]
  (let [response (post! node path body (HttpResponse$BodyHandlers/ofString))]
    (if (= 200 (.statusCode response))
      (json/read-str (.body response) :key-fn keyword)
      (throw (failure/indefinite (.body response))))))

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
  (some-> (failure/without-effect (call! node "kv/range" (range-of k serializable?)))
          :kvs first :value decode))

(defn write!
  "Returns the write's revision."
  [node k v]
  (-> (call! node "kv/put" (put k v)) :header :revision parse-long))

(defn watch!
  "Returns the stream of a new watch on a key, with a reply on each line."
  ^InputStream [node k]
  (.body (post! node "watch" {:create_request {:key (encode k)}} (HttpResponse$BodyHandlers/ofInputStream))))

(defn watched
  "The [revision value] of each write in a watch's reply, or nil if the reply ends the watch."
  [line]
  (let [{:keys [result]} (json/read-str line :key-fn keyword)]
    (when (and result (not (:canceled result)))
      (mapv (fn [{:keys [kv]}] [(parse-long (:mod_revision kv)) (decode (:value kv))]) (:events result)))))

(defn cas!
  "Sets a key to `to` if it holds `from`, and returns whether it did."
  [node k from to]
  (-> (call! node "kv/txn" {:compare [{:key (encode k), :target "VALUE", :result "EQUAL", :value (encode from)}]
                            :success [{:request_put (put k to)}]})
      :succeeded
      boolean))

(defn- snapshot
  "The keys that exist, each with its :value and :mod_revision, at one instant."
  [node ks serializable?]
  (let [reads (for [k ks] {:request_range (range-of k serializable?)})
        reply (failure/without-effect (call! node "kv/txn" {:success reads}))]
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
               (not (:succeeded (call! node "kv/txn" {:compare unchanged, :success puts}))))
      (throw (failure/definite :conflict)))
    found))

(defn all-keys [node]
  (let [no-bound "AA=="]
    (map (comp decode :key)
         (:kvs (call! node "kv/range" {:key no-bound, :range_end no-bound, :keys_only true})))))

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
