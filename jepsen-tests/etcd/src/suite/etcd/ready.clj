(ns suite.etcd.ready
  "Finds a member that is refusing its own request to join when the test ends. It answers no
  client, and so would otherwise only leave the comparison of members :unknown.")

(def ^:private refusal #"failed to publish local member.*too many requests")
(def ^:private fresh-start #"published local member|starting an etcd server")

(def ^:private most-refusals
  "A member that restarts far behind is refused until it applies an entry, which is usually within a few lines."
  1000)

(defn stuck?
  "Whether a log has many refusals since its member last started or became ready."
  [lines]
  (< most-refusals (reduce (fn [refusals line]
                             (cond (re-find refusal line)     (inc refusals)
                                   (re-find fresh-start line) 0
                                   :else                      refusals))
                           0 lines)))
