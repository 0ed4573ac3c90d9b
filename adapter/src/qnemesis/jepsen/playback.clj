(ns ^:no-doc qnemesis.jepsen.playback
  "The two ends of a run that plays a schedule's file, with no server."
  (:require [clojure.tools.logging :as log]
            [jepsen.store :as store]
            [qnemesis.chooser :as chooser]
            [qnemesis.jepsen.agent :as agent]
            [qnemesis.jepsen.generator :as generator]
            [qnemesis.player :as player]
            [qnemesis.results :as results]
            [qnemesis.schedule :as schedule]))

(defn start!
  "Throws if the test doesn't allow the seat's schedule."
  [{:keys [schedule] :as seat} test]
  (let [chooser (generator/discover seat test)
        ops     (schedule/checked-ops schedule (chooser/faults chooser) (map chooser/node-name (:nodes test)))]
    (log/info "qnemesis: playing" (:file schedule) "with no server; it lasts" (:until schedule) "s")
    (when (:name test)
      (spit (store/path! test "schedule.edn") (:text schedule) :encoding "UTF-8"))
    (reset! (:session seat) (generator/session {:player (player/player ops (:until schedule))} chooser))))

(defn finish!
  "Ends the run in progress, if any, and returns its entry for the results."
  [seat test history]
  (when-let [{:keys [player chooser] :as session} (first (reset-vals! (:session seat) nil))]
    (let [{:keys [missed warnings]} (player/outcome @player @chooser)
          thin     (results/thin-history history)
          warnings (into warnings (remove nil?) (list* thin (agent/ignored test (:settings seat)) (generator/warnings session)))]
      (run! #(log/warn "qnemesis:" %) warnings)
      {:schedule (:file (:schedule seat))
       :verdict  (if (or thin (pos? missed)) :inconclusive :pass)
       :warnings warnings})))
