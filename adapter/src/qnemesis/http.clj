(ns ^:no-doc qnemesis.http
  "EDN over HTTP, on the JDK's own client."
  (:require [clojure.edn :as edn]
            [clojure.java.io :as io])
  (:import (java.io ByteArrayOutputStream IOException InputStream)
           (java.net HttpURLConnection URI)))

(set! *warn-on-reflection* true)

(def ^:private connect-timeout-ms 2000)
(def ^:private read-timeout-ms 20000)

(defn- read-reply [^InputStream stream]
  (let [text (if stream (slurp stream :encoding "UTF-8") "")]
    (try (edn/read-string {:default tagged-literal} text)
         (catch RuntimeException _ nil))))

(defn- connect ^HttpURLConnection [{:keys [url token]} path]
  (let [^HttpURLConnection connection (.openConnection (.toURL (URI. (str url path))))]
    (when token
      (.setRequestProperty connection "Authorization" (str "Bearer " token)))
    (doto connection
      (.setConnectTimeout connect-timeout-ms)
      (.setReadTimeout read-timeout-ms)
      (.setInstanceFollowRedirects false))))

(defn fetch!
  "Returns the bytes of a page, or throws an IOException."
  [settings path]
  (with-open [in (.getInputStream (connect settings path))]
    (let [out (ByteArrayOutputStream.)]
      (io/copy in out)
      (.toByteArray out))))

(defn get!
  "Returns a document, or throws an IOException."
  [settings path]
  (read-reply (.getInputStream (doto (connect settings path) (.setRequestProperty "Accept" "application/edn")))))

(defn- exchange! [settings path ^String body]
  (let [connection (connect settings path)]
    (doto connection
      (.setRequestProperty "Content-Type" "application/edn")
      (.setRequestProperty "Accept" "application/edn")
      (.setDoOutput true))
    (with-open [out (.getOutputStream connection)]
      (.write out (.getBytes body "UTF-8")))
    (let [status (.getResponseCode connection)]
      [status (read-reply (if (< status 400)
                            (.getInputStream connection)
                            (.getErrorStream connection)))])))

(defn post!
  "Posts EDN text and returns the reply. A failure is an ex-info, which has a
  :status if the server answered."
  [settings path body]
  (let [[status reply] (try (exchange! settings path body)
                            (catch IOException e
                              (throw (ex-info (str e) {:type :qnemesis/unreachable}))))]
    (if (<= 200 status 299)
      reply
      (throw (ex-info (str "HTTP " status (some->> (:error reply) (str ": ")))
                      {:type :qnemesis/refused, :status status})))))
