(ns suite.zookeeper.client
  "The workloads' ops, through ZooKeeper's own client. It never repeats a request,
  and a session is given one server only."
  (:require [jepsen.independent :as independent]
            [suite.client :as client]
            [suite.failure :as failure]
            [suite.register :as register])
  (:import (java.io Closeable)
           (org.apache.zookeeper AsyncCallback$VoidCallback CreateMode KeeperException KeeperException$Code
                                 Watcher Watcher$Event$KeeperState ZooDefs$Ids ZooKeeper)
           (org.apache.zookeeper.client ZKClientConfig)
           (org.apache.zookeeper.data Stat)))

(set! *warn-on-reflection* true)

(def port 2181)

(def ^:private timeout-millis 1000)
(def ^:private session-millis 5000)

(def ^:private refusals
  "The errors that show that a request changed nothing."
  {KeeperException$Code/NONODE     :no-node
   KeeperException$Code/NODEEXISTS :node-exists
   KeeperException$Code/BADVERSION :bad-version})

(defn- failure-of [code]
  (if-let [refusal (refusals code)]
    (failure/definite refusal)
    (failure/indefinite (str code))))

(defmacro ^:private request [& body]
  `(try ~@body
        (catch KeeperException e# (throw (failure-of (.code e#))))))

(defn- unless-refused
  "Returns (f), or (otherwise) if the server refuses it for that reason."
  [reason f otherwise]
  (failure/recover f #(if (= reason (:error %)) (otherwise) (failure/rethrow %))))

(defn- encode ^bytes [value] (.getBytes (str value) "UTF-8"))

(defn- create! [^ZooKeeper session ^String path value]
  (request (.create session path (encode value) ZooDefs$Ids/OPEN_ACL_UNSAFE CreateMode/PERSISTENT)))

(defn- overwrite! [^ZooKeeper session ^String path value version]
  (request (.setData session path (encode value) (int version))))

(defn- value-and-version [^ZooKeeper session ^String path]
  (unless-refused :no-node
                  #(let [stat        (Stat.)
                         ^bytes data (request (.getData session path false stat))]
                     [(parse-long (String. data "UTF-8")) (.getVersion stat)])
                  (constantly [register/absent nil])))

(defn- sync! [^ZooKeeper session]
  (let [result (promise)]
    (.sync session "/" (reify AsyncCallback$VoidCallback
                         (processResult [_ code _ _] (deliver result (KeeperException$Code/get code))))
           nil)
    (let [code (deref result timeout-millis KeeperException$Code/REQUESTTIMEOUT)]
      (when (not= KeeperException$Code/OK code)
        (throw (failure-of code))))))

(defn- write-barrier!
  "Unlike a sync, which a deposed leader can answer, a write needs a quorum."
  [session]
  (overwrite! session "/" "" -1))

(defrecord Connection [^ZooKeeper session]
  client/Elements
  (add! [_ element] (create! session (str "/" element) ""))
  (elements [_]
    (write-barrier! session)
    (keep parse-long (request (.getChildren session "/" false))))

  Closeable
  (close [_] (.close session)))

(defn- config ^ZKClientConfig []
  (doto (ZKClientConfig.)
    (.setProperty "zookeeper.request.timeout" (str timeout-millis))
    (.setProperty "zookeeper.sasl.client" "false")
    ;; The whole set comes in one reply.
    (.setProperty "jute.maxbuffer" (str (* 64 1024 1024)))))

(defn connect ^Closeable [_test node]
  (let [connected (promise)
        watcher   (reify Watcher
                    (process [_ event]
                      (when (= Watcher$Event$KeeperState/SyncConnected (.getState event))
                        (deliver connected true))))
        session   (ZooKeeper. (str node ":" port) (int session-millis) watcher (config))]
    (when-not (deref connected timeout-millis false)
      (.close session)
      (throw (failure/definite :no-session)))
    (->Connection session)))

(defn- read! [session test path]
  (failure/without-effect
   (if (:quorum-reads test) (write-barrier! session) (sync! session))
   (first (value-and-version session path))))

(defn- write!
  "Losing the race to create a key must not fail, since a failure closes the session,
  and ZooKeeper's client then holds up every session in the JVM for 100 ms."
  [session path value]
  (let [overwrite #(overwrite! session path value -1)
        create    #(create! session path value)]
    (unless-refused :no-node overwrite #(unless-refused :node-exists create overwrite))))

(defn- cas! [session path [expected value]]
  (let [[found version] (failure/without-effect (value-and-version session path))]
    (and (= expected found)
         (unless-refused :bad-version #(overwrite! session path value version) (constantly false)))))

(defn- register-op! [{:keys [session]} test {[k v] :value :as op}]
  (let [path (str "/" k)]
    (case (:f op)
      :read  (assoc op :type :ok, :value (independent/tuple k (read! session test path)))
      :write (do (write! session path v)
                 (assoc op :type :ok))
      :cas   (assoc op :type (if (cas! session path v) :ok :fail)))))

(def register (client/client connect register-op!))
