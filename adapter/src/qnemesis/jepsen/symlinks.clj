(ns ^:no-doc qnemesis.jepsen.symlinks
  "Jepsen removes store/latest and store/current and then makes them anew, so of two
  tests that do that at once in one folder, one dies. A hunt's workers often do."
  (:require [jepsen.store :as store])
  (:import (java.nio.file FileAlreadyExistsException)))

(defn yielding
  "Wraps a function that makes a link, so that it leaves one that a rival has just made."
  [link!]
  (fn [& args]
    (try (apply link! args)
         (catch FileAlreadyExistsException _ nil))))

(defonce ^:private hook
  (alter-var-root #'store/update-symlink! yielding))
