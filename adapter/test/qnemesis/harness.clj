(ns qnemesis.harness
  "Runs tests against the real server that adapter_test.go starts, and works the
  switch that it puts in front of it."
  (:require [clojure.edn :as edn]
            [clojure.test :as test]
            [qnemesis.config :as config]
            [qnemesis.http :as http])
  (:import (java.net ServerSocket URI URLConnection)))

(def options
  "The adapter's options for that server."
  {:url (System/getenv "TEST_SERVER"), :token (System/getenv "TEST_TOKEN")})

(defn settings [overrides]
  (config/settings (merge options overrides) {}))

(defn weather!
  "Makes the server :up, :down, :hung, or :lossy, which loses some replies."
  [mode]
  (http/post! (settings {}) (str "/weather/" (name mode)) ""))

(defn document [run]
  (let [^URLConnection connection (.openConnection (.toURL (URI. (str (:url options) "/v1/runs/" run))))]
    (.setRequestProperty connection "Accept" "application/edn")
    (.setRequestProperty connection "Authorization" (str "Bearer " (:token options)))
    (edn/read-string {:default tagged-literal} (slurp (.getInputStream connection)))))

(defn unused-url []
  (with-open [socket (ServerSocket. 0)]
    (str "http://127.0.0.1:" (.getLocalPort socket))))

(defn eventually
  "Calls f until it returns something, and returns that. Throws after a minute."
  [f]
  (or (some (fn [_] (or (f) (Thread/sleep 10))) (range 6000))
      (throw (ex-info "gave up waiting" {}))))

(defn -main [& names]
  (let [namespaces (map symbol names)]
    (apply require namespaces)
    (System/exit (if (test/successful? (apply test/run-tests namespaces)) 0 1))))
