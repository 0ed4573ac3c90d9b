package protocol

import (
	"time"

	"qnemesis/edn"
)

// Grounds are one instance of what a checker found, from which a finding is explained.
type Grounds struct {
	// Anomaly is the checker's word for it, such as G1c or lost.
	Anomaly string `edn:"anomaly" json:"anomaly"`
	// Example is the checker's own account of that instance: an op, a cycle, or an element of a set.
	Example edn.Value `edn:"example" json:"example"`
	// Key is the one that jepsen.independent checked, if any.
	Key edn.Value `edn:"key,omitempty" json:"key,omitzero"`
	// Ops are the completions in the history that bear on it, each with the time that it was :invoked. One whose
	// value is a collection has in its place the collection's :size, and how many times it :holds the element.
	Ops []edn.Value `edn:"ops,omitempty" json:"ops,omitempty"`
}

// LogLine is a line of a node's log, and its time in the run.
type LogLine struct {
	Node string        `edn:"node" json:"node"`
	Time time.Duration `edn:"time" json:"time"`
	Text string        `edn:"text" json:"text"`
}

// Origin is how a test was started. It is only ever shown, and never run.
type Origin struct {
	// Command has {secret:NAME} in place of each secret.
	Command []string `edn:"command,omitempty" json:"command,omitempty"`
	Folder  string   `edn:"folder,omitempty" json:"folder,omitempty"`
	// Versions are of what the test ran on, such as "Jepsen 0.3.13".
	Versions []string `edn:"versions,omitempty" json:"versions,omitempty"`
}
