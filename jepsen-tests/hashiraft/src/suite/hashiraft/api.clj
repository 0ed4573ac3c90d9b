(ns suite.hashiraft.api
  "The store's commands. A member's id is its IP address and its port for Raft."
  (:require [clojure.data.json :as json]
            [clojure.string :as str]
            [suite.failure :as failure]
            [suite.resp :as resp]
            [suite.socket :as socket]))

(set! *warn-on-reflection* true)

(def port 6379)

(defn- call! [connection command argument]
  (resp/call! #(str/starts-with? % "REFUSED") connection command argument))

(defn ask
  "Sends one command on a connection of its own."
  ([host command] (ask host command ""))
  ([host command argument]
   (with-open [connection (socket/connect host port)]
     (call! connection command argument))))

(defn ip-of [id] (first (str/split id #":")))

(defn leader-known-to
  "The leader's IP address."
  [node]
  (or (not-empty (ip-of (failure/without-effect (ask node "LEADER"))))
      (throw (failure/definite :no-leader))))

(defn leaders [nodes]
  (failure/nodes-where nodes #(= (socket/ip %) (leader-known-to %))))

(defn leader [nodes]
  (or (first (leaders nodes)) (throw (failure/definite :no-leader))))

(defn transact!
  "Each step is a map of :key and, to append, :value. Gives the :index of the state, and the :reads of each step."
  [connection command steps]
  (json/read-str (call! connection command (json/write-str steps)) :key-fn keyword))
