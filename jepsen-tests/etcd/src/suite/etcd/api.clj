(ns suite.etcd.api
  "etcd's v3 API, through its JSON gateway. Keys and values are stored as EDN."
  (:require [clojure.data.json :as json]
            [clojure.edn :as edn])
  (:import (java.io IOException)
           (java.net ConnectException URI)
           (java.net.http HttpClient HttpClient$Version HttpConnectTimeoutException HttpRequest
                          HttpRequest$BodyPublishers HttpResponse HttpResponse$BodyHandlers
                          HttpTimeoutException)
           (java.time Duration)
           (java.util Base64)))

(set! *warn-on-reflection* true)

(def ^:private timeout (Duration/ofSeconds 1))

(def ^:private http
  ;; Not HttpURLConnection: it repeats a POST whose connection broke, and a write
  ;; that is applied twice looks like a bug in the database.
  (delay (-> (HttpClient/newBuilder)
             (.version HttpClient$Version/HTTP_1_1)
             (.connectTimeout timeout)
             (.build))))

(defn client-url [node] (str "http://" node ":2379"))

(defn- failure
  "An error that is :definite? if the request can't have had an effect."
  [error definite?]
  (ex-info (str "etcd: " error) {:type ::failed, :error error, :definite? definite?}))

(defn call!
  "Posts a request to a node, and returns its reply."
  [node path body]
  (let [request  (-> (HttpRequest/newBuilder (URI. (str (client-url node) "/v3/" path)))
                     (.timeout timeout)
                     (.POST (HttpRequest$BodyPublishers/ofString (json/write-str body)))
                     (.build))
        ^HttpResponse
        response (try (.send ^HttpClient @http request (HttpResponse$BodyHandlers/ofString))
                      (catch ConnectException _ (throw (failure :connection-refused true)))
                      (catch HttpConnectTimeoutException _ (throw (failure :connect-timeout true)))
                      (catch HttpTimeoutException _ (throw (failure :timeout false)))
                      (catch IOException _ (throw (failure :connection-lost false))))]
    (if (= 200 (.statusCode response))
      (json/read-str (.body response) :key-fn keyword)
      (throw (failure (.body response) false)))))

(defn complete
  "Returns (f), or else the op as failed or indeterminate, if a call within f fails."
  [op read-only? f]
  (try (f)
       (catch clojure.lang.ExceptionInfo e
         (let [{:keys [type error definite?]} (ex-data e)]
           (when-not (= ::failed type)
             (throw e))
           (assoc op :type (if (or definite? read-only?) :fail :info), :error error)))))

(defn- encode [x]
  (.encodeToString (Base64/getEncoder) (.getBytes (pr-str x) "UTF-8")))

(defn- decode [^String text]
  (edn/read-string (String. (.decode (Base64/getDecoder) text) "UTF-8")))

(defn read!
  "A key's value, or nil."
  [node k serializable?]
  (some-> (call! node "kv/range" {:key (encode k), :serializable (boolean serializable?)})
          :kvs first :value decode))

(defn write! [node k v]
  (call! node "kv/put" {:key (encode k), :value (encode v)}))

(defn cas!
  "Sets a key to `to` if it holds `from`, and returns whether it did."
  [node k from to]
  (-> (call! node "kv/txn" {:compare [{:key (encode k), :target "VALUE", :result "EQUAL", :value (encode from)}]
                            :success [{:request_put {:key (encode k), :value (encode to)}}]})
      :succeeded
      boolean))
