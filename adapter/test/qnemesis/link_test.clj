(ns qnemesis.link-test
  (:require [clojure.test :refer [deftest is use-fixtures]]
            [qnemesis.backlog :as backlog]
            [qnemesis.harness :as harness :refer [eventually weather!]]
            [qnemesis.http :as http]
            [qnemesis.link :as link]))

(use-fixtures :each (fn [run] (try (run) (finally (weather! :up)))))

(defn- open! [name options & faults]
  (link/open! (harness/settings options)
              {:name name, :nodes ["n1" "n2" "n3"], :concurrency 3, :faults (vec faults)}
              (fn [_])))

(def ^:private clock (atom 0))

(defn- tick! [link]
  (link/advance! link (swap! clock + 100000000)))

(defn- reads!
  "Records twice n ops."
  [link n]
  (dotimes [i n]
    (doseq [type [:invoke :ok]]
      (link/record! link {:time (swap! clock + 1000), :type type, :process (mod i 3), :f :read})))
  (tick! link))

(defn- await-decision [link other-than]
  (eventually #(let [decision (link/decision link)]
                 (if (and decision (not= other-than (:decision (:op decision))))
                   decision
                   (tick! link)))))

(deftest a-run-gets-decisions-and-ends-with-its-verdict
  (let [link (open! "decisions" {:seed 7}
                    {:f [:db :kill], :effect :kill, :values [:one], :undo {:f [:db :start], :value :all}})
        op   (:op (await-decision link nil))]
    (is (= :adaptive (:strategy link)))
    (is (= [:db :kill] (:f op)))
    (is (#{["n1"] ["n2"] ["n3"]} (:value op)))
    (dotimes [_ 2] (link/record! link (assoc op :process :nemesis, :time @clock)))
    (is (= [:db :start] (:f (:op (await-decision link (:decision op))))))
    (reads! link 6000)
    (is (:delivered? (link/finish! link {:valid? false, :evidence "a stale read"})))
    (is (= {:ops 12002, :valid? false, :seed 7}
           (select-keys (harness/document (:run link)) [:ops :valid? :seed])))))

(deftest an-offer-is-known-by-its-id-and-can-be-declined
  (let [link   (open! "offers" {})
        offers {:a {:f :grow, :value (Object.)}, :b {:f :shrink, :value 1/3}}
        _      (link/offer! link (for [[id op] offers] {:id id, :op op}))
        {:keys [op offer]} (await-decision link nil)]
    (is (= (:f op) (:f (offers offer))))
    (link/decline! link (:decision op))
    (is (< (:decision op) (:decision (:op (await-decision link (:decision op))))))
    (link/finish! link {:valid? true})))

(deftest a-change-in-the-triggers-brings-a-request-without-a-poll
  ;; When a strategy arms a trigger is up to it, so the changes are added to the server's versions.
  (let [changes (atom 0), asked (promise), get! http/get!]
    (with-redefs [link/poll-ms 3600000
                  http/get!    (fn [settings path]
                                 (let [armed (get! settings path)]
                                   (deliver asked path)
                                   (update armed :version + @changes)))]
      (let [link (link/open! (harness/settings {}) {:name "strikes", :nodes ["n1"], :triggers? true} (fn [_]))]
        (is (= (str "/v1/runs/" (:run link) "/triggers?after=0") (deref asked 60000 nil)))
        (dotimes [_ 2]
          (reads! link 1)
          (swap! changes inc)
          (is (eventually #(empty? (:ops link)))))
        (is (= 4 (:ops (link/finish! link {:valid? true}))))))))

(deftest every-op-arrives-once-through-outages
  (doseq [mode [:down :hung :lossy]]
    (let [link (open! "outages" {:patience 0.2})]
      (weather! mode)
      (dotimes [_ 5] (reads! link 100) (Thread/sleep 110))
      (when-not (= :lossy mode)
        (eventually #(link/lost? link)))
      (weather! :up)
      (eventually #(not (link/lost? link)))
      (let [report (link/finish! link {:valid? true})]
        (is (= 1000 (:ops report)) mode)
        (when-not (= :hung mode)
          (is (re-find #"lost the server" (first (:warnings report)))))))))

(deftest finishing-without-a-server-gives-up-and-says-so
  (doseq [mode [:down :hung]]
    (weather! :up)
    (let [link (open! "gone" {:finish-timeout 0.3})]
      (weather! mode)
      (let [report (link/finish! link {:valid? true})]
        (is (false? (:delivered? report)))
        (is (re-find #"didn't get the verdict" (last (:warnings report))))))))

(deftest a-run-that-cannot-start-says-why
  (is (thrown-with-msg? Exception #"no server at http://127.0.0.1:\d+ .*qnemesis serve"
                        (open! "x" {:url (harness/unused-url)})))
  (is (thrown-with-msg? Exception #"refused the run \(HTTP 401" (open! "x" {:token "wrong"})))
  (is (thrown-with-msg? Exception #"refused the run .*clever" (open! "x" {:strategy :clever}))))

(defn- outage-with-room!
  "Records 12,000 ops while the server is down, until (ready? link)."
  [limits ready?]
  (let [link (with-redefs [backlog/limits limits] (open! "long outage" {:patience 0.1}))]
    (weather! :down)
    (dotimes [_ 3] (reads! link 2000))
    (eventually #(and (link/lost? link) (ready? link)))
    (weather! :up)
    (link/finish! link {:valid? true})))

(deftest a-long-outage-waits-on-disk-and-loses-nothing
  (is (= {:ops 12000, :delivered? true}
         (-> (outage-with-room! {:memory 1000, :disk 10000000} #(:file @(:state (:backlog %))))
             (select-keys [:ops :delivered?])))))

(deftest a-full-disk-cuts-the-history-short-and-says-so
  (let [report (outage-with-room! {:memory 1000, :disk 500000} #(:cut-short? @(:status %)))]
    (is (< 0 (:ops report) 12000))
    (is (false? (:delivered? report)))
    (is (some #(re-find #"no room" %) (:warnings report)))))

(deftest escape-codes-stay-text
  (let [logged (atom [])
        link   (link/open! (harness/settings {}) {:name "escapes", :nodes ["n1"]} #(swap! logged conj %))
        _      (link/warn! link "a\u001b[2J\u009b\r\nb")
        report (link/finish! link {:valid? false, :summary "c\u001b]0;title\u0007", :evidence "d\u001b[1m\ne"})]
    (is (= ["a\\u001b[2J\\u009b\\u000d\\u000ab"] @logged))
    (is (= 1 (count (:findings report))))
    (is (not (re-find #"\p{Cc}" (pr-str report))))))
