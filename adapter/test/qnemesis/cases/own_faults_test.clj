(ns qnemesis.cases.own-faults-test
  "The adapter runs only what the test could have, at no more cost, and tells the server what it knows."
  (:require [clojure.edn :as edn]
            [clojure.string :as str]
            [clojure.test :refer [deftest is]]
            [jepsen.core :as jepsen]
            [jepsen.db :as db]
            [jepsen.generator :as gen]
            [jepsen.role :as role]
            [jepsen.store :as store]
            [qnemesis.cases.parts :as parts]
            [qnemesis.http :as http]
            [qnemesis.jepsen :as qnemesis]
            [qnemesis.schedule-test :refer [file-of]]))

(deftest only-a-role's-nodes-are-killed
  (doseq [restrict [#(role/restrict-nemesis-package :storage %)
                    #(role/restrict-nemesis-package :storage (qnemesis/wrap-package % (parts/options {})))]]
    (let [down   (atom #{})
          killed (atom #{})
          db     (parts/killable-db #(do (swap! down conj %) (swap! killed conj %) :killed) #(do (swap! down disj %) :started))]
      (parts/run (parts/toy-test {:roles   {:storage ["n1" "n2" "n3"], :gateway ["n4" "n5"]}
                                  :client  (parts/client-that (fn [node _] (not (@down node))))
                                  :package (restrict (parts/kills db))}))
      (is (seq @killed))
      (is (= [nil #{}] [(some @killed ["n4" "n5"]) @down])))))

(defn- slow-clock-test
  "The db takes 200 ms to name its primaries, and notes the thread that asked."
  [callers]
  (let [db (reify db/Primary
             (setup-primary! [_ _ _])
             (primaries [_ _] (swap! callers conj (Thread/currentThread)) (Thread/sleep 200) ["n1"]))]
    (parts/toy-test {:seconds 10, :package (parts/clocks {:db db})})))

(deftest a-slow-generator-is-drawn-from-less-than-by-jepsen-and-holds-no-client-up
  (let [[stock ours] [(atom []) (atom [])]
        _            (jepsen/run! (slow-clock-test stock))
        chosen       (->> (parts/run (slow-clock-test ours)) :invoked (filter :decision) (map :f))]
    (is (= #{(Thread/currentThread)} (set @stock)) "Jepsen's interpreter runs on this thread")
    (is (not-any? #{(Thread/currentThread)} @ours))
    (is (<= (count @ours) (count @stock)))
    (is (some #{:bump-clock :strobe-clock} chosen))
    (is (not-any? #{:check-clock-offsets} chosen))))

(deftest the-server-is-told-what-the-test-knows-of-its-ops
  (let [sent  (atom [])
        post! http/post!
        test  (parts/toy-test {:package {:nemesis   (parts/nemesis-that [:jam :ease] identity)
                                         :generator (cycle (parts/ops :jam :ease))
                                         :perf      #{{:name "members", :start #{:exile} :stop #{:readmit}}}}})]
    (with-redefs [http/post! (fn [settings path body] (swap! sent conj (edn/read-string body)) (post! settings path body))]
      (parts/run test {:ineffective #{:dud}, :idle [:peek], :one-shot [:poke], :healing {:wedge :mend}}))
    (is (= {:ineffective [:dud], :idle [:peek], :one-shot [:poke], :healing [:mend :readmit]
            :pairs [{:fault :exile, :healing :readmit} {:fault :wedge, :healing :mend}]}
           (select-keys (first @sent) [:ineffective :idle :one-shot :healing :pairs])))
    (is (= #{{:f :jam, :value nil} {:f :ease, :value nil, :heals? true, :undoes [:jam]}}
           (set (mapcat :offers @sent))))))

(deftest an-agent-on-a-dummy-remote-is-warned-of
  (doseq [options [{} {:schedule (file-of "{:ops []}")}]]
    (let [done (jepsen/run! (qnemesis/wrap-test (parts/toy-test {:seconds 0.2}) (parts/options (assoc options :agent true))))]
      (is (parts/warns? (parts/outcome done) #"no agent ran: .*dummy"))
      (is (str/includes? (slurp (store/path done "jepsen.log")) "no agent ran")))))
