// Package api holds the replies that the server adds to the engine's own, for
// the server and its client to share.
package api

import (
	"time"

	"qnemesis/nemesis"
)

// TokenVariable is the environment variable that holds the server's token.
const TokenVariable = "QNEMESIS_TOKEN"

// The media types of the two formats.
const (
	EDNType  = "application/edn"
	JSONType = "application/json"
)

// Failure is the body of every 4xx and 5xx.
type Failure struct {
	Error string `edn:"error" json:"error"`
}

// Health answers /healthz.
type Health struct {
	OK bool `edn:"ok?" json:"ok?"`
}

// Started answers a Setup.
type Started struct {
	Run      string           `edn:"run" json:"run"`
	Strategy nemesis.Strategy `edn:"strategy" json:"strategy"`
}

// Deleted names a run that is gone.
type Deleted struct {
	Run string `edn:"deleted" json:"deleted"`
}

// Receipt acknowledges a batch of ops or events.
type Receipt struct {
	// Received is how many the batch held, whether or not it was a repeat.
	Received int `edn:"received" json:"received"`
}

// Clock is the run's time now.
type Clock struct {
	Time time.Duration `edn:"time" json:"time"`
}

// Armed is the set of armed triggers. Version grows whenever the set changes.
type Armed struct {
	Version  int64             `edn:"version" json:"version"`
	Triggers []nemesis.Trigger `edn:"triggers" json:"triggers"`
}
