(ns ^:no-doc qnemesis.naming.name
  "One op's name, taken apart. See qnemesis.naming. A name is a map of

    :scope      the role in [:db :kill] or :db/kill. Names pair only within one
    :words      its own words, and their :family
    :about      the words, less those that switch or heal
    :subject    those, less fillers and the family's words, which leaves pd of :kill-pd
    :switches?  whether only the other names can tell if this one harms or heals
    :declared?  whether the test gave its :role
    :used?      whether a healing op has found a fault"
  (:require [clojure.string :as str]
            [qnemesis.naming.words :as w]))

(set! *warn-on-reflection* true)

(defn- position [pred items]
  (first (keep-indexed #(when (pred %2) %1) items)))

(defn- stem [word]
  (str/replace-first word #"^un" ""))

(defn split-scope
  "Finds an op's own words in the last part of its name that has a verb."
  [text]
  (let [parts (str/split text (if (re-find #"^[\[(]" text) #"[/ ]" #"/") -1)
        verb? #(some (some-fn w/verb (comp w/fault-verb stem)) (w/words-of %))
        own   (- (count parts) 1 (or (position verb? (rseq parts)) 0))]
    {:words (w/words-of (parts own))
     :scope (w/hyphenated (str/join " " (assoc parts own "")))}))

(defn is? [n word] (= [word] (:words n)))

(defn has? [n words] (boolean (some words (:words n))))

(defn fault? [n] (contains? #{:unknown :lasting :permanent} (:role n)))

(defn- switches-a-part?
  "Whether a name has a switch, and nothing to say that what it switches is a fault."
  [{:keys [words family] :as n}]
  (and (nil? family) (has? n w/switch) (not (w/idle (first words)))
       (not (has? n (some-fn w/healer w/nuisance w/permanent)))))

(defn- role-by-words [{:keys [words family switches?] :as n}]
  (let [harm (position w/fault-verb words)
        cure (position w/healing-verb words)]
    (cond (w/idle (first words))                                                         :idle
          (and (has? n w/healer) (or (nil? harm) (< cure harm) (not= :process family))) :healing
          (and (has? n w/switch-off) (not switches?))                                   :healing
          (and (has? n w/permanent) (not= :packet family))                              :permanent
          ;; As in :kill-and-restart.
          (and harm cure (< harm cure)) :one-shot
          cure                          :healing
          (or harm (has? n w/switch))   :lasting
          (has? n w/idle)               :idle
          (has? n w/one-shot)           :one-shot
          family                        :lasting
          :else                         :unknown)))

(defn upkeep?
  "Holds for :restart and :repair-node, which are faults themselves unless they have one to heal."
  [{:keys [family about subject] :as n}]
  (or (has? n #{"restart"}) (and (has? n #{"repair"}) (nil? family) (seq about) (empty? subject))))

(defn- revoked [known [head & more :as words]]
  (if (and (next more) (w/revoker head) (known (str/join "-" more))) (cons "un" more) words))

(defn read-words
  "Works out what a name says by itself. `known` has all the names, and their words."
  [known n]
  (let [undoes? #(and (not= % (stem %)) (not (w/switch %)) (or (w/fault-verb (stem %)) (known (stem %))))
        words   (vec (mapcat #(if (undoes? %) ["un" (stem %)] [%]) (revoked known (:words n))))
        about   (w/without words w/switch w/healing-verb)
        n       (assoc n
                       :words words
                       ;; A bare :reset is that of jepsen.nemesis.time.
                       :family (if (= ["reset"] words) :clock (w/family-of words))
                       :about about
                       :subject (w/without about w/fault-verb w/topic w/filler))
        n       (assoc n :switches? (switches-a-part? n))]
    (assoc n :role (role-by-words n) :healed-by [])))

(defn- off-is-the-fault?
  "Decides between :stop-node, which harms, and :stop, which heals. `peers` are the names of n's scope, in order."
  [{:keys [about subject] :as n} peers]
  (let [twin?    #(and (:switches? %) (w/same? (:about %) about))
        process? #(and (not (:switches? %)) (= :process (:family %)))
        declared (first (filter #(and (:declared? %) (twin? %) (#{:healing :lasting} (:role %))) peers))
        on       (position #(and (twin? %) (has? % w/switch-on)) peers)
        off      (position #(and (twin? %) (has? % w/switch-off)) peers)
        kill     (position #(and (process? %) (fault? %) (not (has? % w/switch)) (w/within? subject (:subject %))) peers)
        restart? (some #(and (process? %) (= :healing (:role %))) peers)]
    (boolean
     (cond declared                   (= (has? declared w/switch-on) (= :healing (:role declared)))
           (has? n #{"add" "remove"}) true
           ;; :start is a kill's healing, unless it has a :stop and the kill has no need of it.
           (empty? about)             (and kill (or (nil? off) (nil? on) (and (< kill on) (not restart?))))
           (or kill (empty? (w/without about w/filler w/target w/service))) true
           :else                      (and off (or (nil? on) (< off on)))))))

(defn settle-switch
  "Gives its role to a name that :switches?."
  [n peers]
  (let [off-harms? (off-is-the-fault? n peers)]
    (cond-> (cond (has? n #{"add" "remove"})                  (assoc n :family :membership)
                  (and off-harms? (has? n #{"start" "stop"})) (assoc n :family :process)
                  :else                                       n)
      (not (:declared? n)) (assoc :role (if (= off-harms? (has? n w/switch-off)) :lasting :healing)))))
