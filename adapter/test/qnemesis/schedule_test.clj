(ns qnemesis.schedule-test
  (:require [clojure.edn :as edn]
            [clojure.java.io :as io]
            [clojure.string :as str]
            [clojure.test :refer [are deftest is]]
            [qnemesis.schedule :as schedule]))

(defn file-of ^java.io.File [text]
  (doto (java.io.File/createTempFile "schedule" ".edn" (io/file "."))
    (spit text :encoding "UTF-8")))

(defn- catalogue [kills partitions]
  [{:f :kill, :effect :kill, :values kills, :undo {:f :start, :value :all}}
   {:f :start-partition, :effect :partition, :values partitions, :undo {:f :stop-partition, :value nil}}])

(defn- checked [text faults nodes]
  (try (schedule/checked-ops (schedule/read-file (file-of text)) faults nodes)
       (catch clojure.lang.ExceptionInfo e (ex-message e))))

(defn shared-cases
  "Reads a file that the Go package is tested against too."
  [file]
  (-> (io/resource "qnemesis/schedule_test.clj") io/file (io/file "../../../../internal/repro/testdata" file)
      .getCanonicalFile slurp edn/read-string))

(deftest what-the-server-refuses-is-refused-here
  (doseq [[text words] (shared-cases "refused.edn")]
    (is (str/includes? (checked text (catalogue [:one] [:one]) ["a" "b" "c"]) words) text)))

(deftest a-missing-file-is-named
  (is (thrown-with-msg? Exception #"can't read the schedule: nowhere.edn" (schedule/read-file "nowhere.edn"))))

(deftest what-is-left-in-force-is-healed
  (is (= [{:at 1, :f :kill, :value ["a"]} {:at 12.5, :f :start, :value :all, :heals? true}]
         (checked "\uFEFF{:ops ({:at 1 :f :kill :value [a]} {:at 2.5 :on {:kind \"k\" :freeze? true}})}"
                  (catalogue [:one] []) ["a" "b" "c"]))))

(deftest a-spec-allows-what-jepsen-could-make-of-it
  (are [allowed? f spec value]
       (= allowed? (vector? (checked (pr-str {:ops [{:at 1, :f f, :value value}]})
                                     (catalogue [spec] [spec]) ["a" "b" "c" "d" "e"])))
    true  :kill            :majority        '[a b c]
    false :kill            :majority        '[a b b]
    true  :kill            nil              '[a b c d]
    false :kill            :primaries       '[a]
    true  :start-partition :majority        '{a #{c d e}, b #{c d e}, c #{a b}, d #{a b}, e #{a b}}
    false :start-partition :one             '{a #{c d e}, b #{c d e}, c #{a b}, d #{a b}, e #{a b}}
    true  :start-partition :majorities-ring '{a #{c d}, b #{d e}, c #{e a}, d #{a b}, e #{b c}}
    false :start-partition :majorities-ring '{a #{b c}, b #{c d}, c #{d e}, d #{e a}, e #{a b}}))

(deftest a-kill-and-a-power-loss-share-one-start
  (let [[kill] (catalogue [:one] [])
        fs     #(checked (pr-str {:ops (for [f %] {:at 1, :f f, :value :one})}) [kill (assoc kill :f :power-loss)] ["a"])]
    (is (= [:kill :power-loss :start] (map :f (fs [:kill :power-loss]))))
    (is (str/includes? (fs [:power-loss :kill :power-loss]) "doesn't allow :power-loss again before :start"))))
