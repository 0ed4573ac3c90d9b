package strategy

import (
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/timeline"
)

// News is one of the types below.
type News interface{ isNews() }

// Began comes once, when a run starts.
type Began struct{}

// Elapsed is how much time has passed.
type Elapsed time.Duration

// ClientOp is a client's completion. The view doesn't count it yet.
type ClientOp struct {
	Node int
	Type edn.OpType
	Time time.Duration
}

// Released is events of the timeline, in causal order. It must not be kept.
type Released []timeline.Event

// Completed is the end of a nemesis op.
type Completed struct {
	fault.Outcome
	// Planned says that it is the op of the view's step.
	Planned bool
}

// Dropped says that the step is over without a score, and that every trigger
// has been disarmed, because what they counted on no longer holds.
type Dropped struct {
	// Refused says that the test or the engine won't carry the step's op out.
	// Otherwise another's op got in its way, or in that of its window.
	Refused bool
}

// Replaced is a kind whose number now stands for a new kind of event. One run of the campaign is told.
type Replaced timeline.Kind

func (Replaced) isNews()  {}
func (Began) isNews()     {}
func (Elapsed) isNews()   {}
func (ClientOp) isNews()  {}
func (Released) isNews()  {}
func (Completed) isNews() {}
func (Dropped) isNews()   {}
