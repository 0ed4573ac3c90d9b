(ns ^:no-doc qnemesis.naming.words
  "The words that nemesis ops are named with. See qnemesis.naming."
  (:require [clojure.string :as str])
  (:import (java.util Locale)))

(set! *warn-on-reflection* true)

(defn word-set [text]
  (set (re-seq #"\S+" text)))

(def ^:private families
  "Sorts of harm: the verbs that do it, those that heal it, and topics. Healing of one family never
  heals a fault of another. They are tried in order, so that :slow-disk is not about packets."
  (for [[family & texts]
        [[:process "kill crash terminate shutdown halt sigkill sigterm poweroff" "restart revive respawn relaunch poweron" "killer killing"]
         [:paused "pause freeze suspend hammer sigstop" "resume thaw wake cont continue sigcont" ""]
         [:clock "bump strobe skew drift" "" "clock clocks time"]
         [:resource "fill stress hog exhaust" "free" "disk io cpu memory"]
         [:network "partition isolate split netsplit cut sever disconnect block blackhole" "reconnect connect" "partitions partitioner isolation"]
         [:packet "slow flaky delay throttle" "fast" "packet packets latency loss lag netem"]
         [:membership "shrink leave decommission evict" "grow join rejoin recommission" ""]
         [:network "" "" "network net"]]]
    (assoc (zipmap [:faults :healers :topics] (map word-set texts)) :family family)))

(def switch-on (word-set "start begin enable inject add mount plug"))
(def switch-off (word-set "stop end disable remove unmount unplug"))
(def switch "Turns on or off what the rest of a name says: a fault, or a part of the system." (into switch-on switch-off))
(def nuisance "A fault of no family, when it is switched." (word-set "fault faults failure failures error errors chaos nemesis load noise churn"))

(def healer (word-set "heal recover restore repair fix reset clear undo un"))
(def permanent (word-set "truncate truncation bitflip corrupt corruption wipe erase delete destroy lose amnesia"))
(def one-shot (word-set "compact compaction defrag defragment snapshot checkpoint flush gc vacuum burst transfer stepdown elect election rebalance reboot bounce"))
(def idle (word-set "check status observe inspect probe verify measure wait await sleep noop"))
(def ^:private nothing "A whole name, for an op that a generator gives when it has no other." (word-set "pass skip nothing none idle nop no-op"))
(def revoker "Undoes the op whose name follows, as :del-hot-region does :hot-region." (word-set "del delete remove drop cancel revoke"))

(def filler "Adds nothing to a name." (word-set "node nodes all process processes server servers member members cluster and"))
(def target "Only narrows a fault to some nodes." (word-set "one random some leader follower primary primaries secondary majority majorities minority half halves ring bridge"))
(def service "What a test may stop and start." (word-set "db database service daemon instance container replica master broker"))

(def fault-verb (set (mapcat :faults families)))
(def healing-verb (into healer (mapcat :healers families)))
(def topic (set (mapcat :topics families)))
(def verb (reduce into [fault-verb healing-verb switch permanent one-shot idle]))

(def ^:private phrases
  "These stand for one word. The last three are those of jepsen.nemesis.file."
  {"step-down" "stepdown", "shut-down" "shutdown", "power-off" "poweroff", "power-on" "poweron", "bit-flip" "bitflip"
   "power-loss" "poweroff", "power-cut" "poweroff", "power-failure" "poweroff"
   "copy-file-chunks" "corrupt", "restore-file-chunks" "corrupt", "snapshot-file-chunks" "observe"})

(def ^:private phrase (re-pattern (str/join "|" (keys phrases))))

(defn hyphenated
  "Spells killNode, KILL_NODE and \"kill node\" as kill-node."
  [text]
  (str/join "-" (re-seq #"[\pL\pN]+" (.toLowerCase (str/replace text #"([a-z])([A-Z])" "$1-$2") Locale/ROOT))))

(defn words-of [text]
  (let [text (hyphenated text)]
    (if (nothing text) ["noop"] (str/split (str/replace text phrase phrases) #"-"))))

(defn family-of [words]
  (some (fn [{:keys [family faults healers topics]}]
          (when (some (some-fn faults healers topics) words) family))
        families))

(defn without [words & word-sets]
  (remove (apply some-fn word-sets) words))

(defn within? [some-words all]
  (every? (set all) some-words))

(defn same? [a b]
  (= (set a) (set b)))
