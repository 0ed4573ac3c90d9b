; Has Jepsen's own checkers judge ./history.edn. It writes ./verdicts.txt, with a
; line for each key: the key, then true, false or unknown.
(require '[clojure.edn :as edn]
         '[clojure.java.io :as io]
         '[clojure.string :as str]
         '[jepsen.checker :as checker]
         '[jepsen.history :as history]
         '[jepsen.independent :as independent]
         '[knossos.analysis :as analysis]
         '[knossos.linear.report :as report]
         '[knossos.model :as model])

(defn keyed
  "EDN has no way to write the tuples that Jepsen splits a history by."
  [op]
  (if (= :nemesis (:process op))
    op
    (update op :value #(apply independent/tuple %))))

(defn read-history [path]
  (with-open [in (io/reader path)]
    (history/history (mapv (comp keyed edn/read-string) (line-seq in)))))

; Once it has rejected a key, Knossos explains why by listing every order of the
; pending ops, which can take many minutes. Only the verdict is wanted here.
(alter-var-root #'analysis/final-paths-for-config (constantly (constantly #{})))
(alter-var-root #'report/render-analysis! (constantly (constantly nil)))

(def register-checker
  (independent/checker (checker/linearizable {:model (model/cas-register 0)})))

(let [test   {:name "qnemesis" :start-time "check"}
      result (checker/check register-checker test (read-history "history.edn") {})]
  (spit "verdicts.txt"
        (str/join (for [[k {valid :valid?}] (:results result)]
                    (str k " " (if (boolean? valid) valid "unknown") "\n")))))

(System/exit 0)
