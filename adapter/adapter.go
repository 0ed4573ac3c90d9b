// Package adapter holds the Clojure adapter's source, so that one binary is all that users need.
package adapter

import "embed"

// Project is the adapter as a Leiningen and deps.edn project.
//
//go:embed deps.edn project.clj src
var Project embed.FS
