package protocol

import (
	"time"

	"qnemesis/timeline"
)

// WindowLength is the span of a Window: the published length of a step.
const WindowLength = 2500 * time.Millisecond

// Records are the steps, windows and traces that have closed.
type Records struct {
	Steps   []Step
	Windows []Window
	Traces  []Trace
	// Revised take the place of steps with the same Number that were drained earlier, as when a fault turns out not to have landed.
	Revised []Step
}

// Step is one decision and what came of it, or one op of the test's own generator.
type Step struct {
	Number  int `json:"number"`
	Episode int `json:"episode"`
	// Start and Completed are the times of the op's invocation and completion.
	Start     time.Duration `json:"start"`
	Completed time.Duration `json:"completed"`
	End       time.Duration `json:"end"`
	// Decision is 0 when the engine didn't choose an op.
	Decision int64 `json:"decision,omitempty"`
	// F is empty when the step did nothing.
	F string `json:"f,omitempty"`
	// Value is the op's value and Result its completion's, both as EDN.
	Value  string   `json:"value,omitempty"`
	Result string   `json:"result,omitempty"`
	Nodes  []string `json:"nodes,omitempty"`
	// Heals says that the op is no fault: it heals, or only looks.
	Heals bool `json:"heals,omitempty"`
	// Failed says that the op ended in an error or, with Ineffective, that a fault did nothing.
	Failed      bool    `json:"failed,omitempty"`
	Ineffective bool    `json:"ineffective,omitempty"`
	Trigger     *Firing `json:"trigger,omitempty"`
	Why         string  `json:"why"`
	Reward      float64 `json:"reward"`
}

// Window is a fixed span of a run. Every strategy is measured on the same
// spans, so that a faster pace doesn't count as more states by itself.
type Window struct {
	Number    int                `json:"number"`
	End       time.Duration      `json:"end"`
	Signature timeline.Signature `json:"signature"`
	State     int                `json:"state"`
	New       bool               `json:"new,omitempty"`
	// Calm says that no fault was active in the window or just before it.
	Calm bool `json:"calm,omitempty"`
	// Clients counts the client ops of each node.
	Clients []ByType `json:"clients"`
}

// Trace is the stretch of the timeline that leads up to a finding, in causal order.
type Trace struct {
	// Finding is the finding's ID, or empty for the end of the run.
	Finding string       `json:"finding"`
	Events  []TraceEvent `json:"events"`
}

// TraceEvent is an event of a Trace. Its messages are numbered from 1 in the order of their sends.
type TraceEvent struct {
	Time time.Duration `json:"time"`
	Node string        `json:"node"`
	Kind string        `json:"kind"`
	Send uint64        `json:"send,omitempty"`
	Recv uint64        `json:"recv,omitempty"`
}
