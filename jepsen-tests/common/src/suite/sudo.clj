(ns suite.sudo
  "Spares root the sudo to root that Jepsen puts round its commands, which costs more than most of them do."
  (:require [jepsen.control :as c]))

(defn skip-for-root! []
  (alter-var-root #'c/wrap-sudo
                  (fn [wrap] (fn [command] (if (= "root" c/*username* (some-> c/*sudo* name)) command (wrap command))))))
