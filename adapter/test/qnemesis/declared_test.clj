(ns qnemesis.declared-test
  (:require [clojure.test :refer [are deftest is]]
            [qnemesis.declared :as declared]))

(defn- pairs [settings & perf]
  (set (map (juxt :fault :healing) (:pairs (declared/declared settings perf)))))

(deftest a-plot's-sets-are-checked
  (are [entry expected] (= expected (pairs {} entry))
    {:start #{:evict} :stop #{:readmit}}                          #{[:evict :readmit]}
    {:start #{:stop} :stop #{:start}}                             #{[:stop :start]}
    {:start #{:jam :wedge} :stop #{:mend}}                        #{[:jam :mend] [:wedge :mend]}
    {:start #{:kill :pause} :stop #{:start :resume}}              #{[:kill :start] [:pause :resume]}
    {:start #{:kill :jam} :stop #{:start :mend}}                  #{[:kill :start] [:jam :mend]}
    {:start #{:bump} :stop #{:reset} :fs #{:strobe :check :poke}} #{[:bump :reset] [:strobe :reset]}
    {:start #{:start-node} :stop #{:stop-node}}                   #{}
    {:start #{:grow :shrink} :stop #{:grow :shrink}}              #{}
    {:start #{:truncate} :stop #{:restart}}                       #{}
    {:fs #{:bitflip :truncate} :start #{} :stop #{}}              #{}))

(deftest packages-heal-only-their-own-faults
  (is (= #{[:jam :mend] [:wedge :ease]} (pairs {} {:start #{:jam} :stop #{:mend}} {:start #{:wedge} :stop #{:ease}}))))

(deftest the-options-win-over-a-plot
  (is (= {:idle [:peek], :one-shot [:poke], :healing [:mend :reboot]
          :pairs [{:fault :truncate, :healing :mend} {:fault :truncate, :healing :reboot}]}
         (declared/declared {:idle #{:peek}, :one-shot [:poke], :healing {:truncate #{:mend :reboot}}}
                            [{:start #{:poke} :stop #{:peek}}])))
  (is (= #{[:jam :mend]} (pairs {:healing {:jam :mend}} {:start #{:jam} :stop #{:ease}} {:start #{:mend} :stop #{:jam}}))))
