// Package strategy is what the engine asks of a way of choosing faults.
//
// A strategy is a package below this one, and a line in package registry. It
// is pure, as the engine is: the same seed and news give the same plans, across
// a checkpoint too. It needn't be careful, as the engine refuses any op that
// the test's own generator could not have produced.
package strategy

import (
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
)

// Strategy is what a campaign learns, and shares among its runs.
type Strategy interface {
	// Join returns the planner of a run. An error refuses the run, and must change nothing.
	// A run that is loaded joins again, before the parts are loaded.
	Join(View) (Planner, error)
	// Parts save and load it. A saved part that none of them reads is kept, with a warning.
	Parts() []checkpoint.Part
}

// Planner chooses the faults of one run.
type Planner interface {
	// Plan answers a request for a decision. Each offer's Heals is set.
	Plan(View, protocol.Request) Plan
	// Strike answers a trigger's firing.
	Strike(View, protocol.Firing) Strike
	// Observe takes what has happened since.
	Observe(View, News)
	// Parts save and load it. If none of them reads what was saved, the planner starts afresh in mid-run.
	Parts() []checkpoint.Part
}

// Plan is what to do from now on.
type Plan struct {
	// Step, if it is set, ends the step in progress and begins another. The view must be Free.
	Step *Step
	// Score is that of the step that ends.
	Score Score
	// Wake is when to ask again, if there is no op to carry out.
	Wake time.Duration
	// Triggers are all that are armed.
	Triggers []protocol.Trigger
	// Speed and Prefer go to the test, as in a Decision.
	Speed  float64
	Prefer *protocol.Offer
	// Warnings are for a reader of the run.
	Warnings []string
}

// Step is a step to begin.
type Step struct {
	// Op is nil for a step that does nothing.
	Op *fault.Proposal
	// Trigger is the firing that Op strikes at, if any.
	Trigger *protocol.Firing
	Why     string
	Episode int
	// Unscored ends the step as its op completes. Otherwise its window is open until the next step.
	Unscored bool
}

// Score is what came of a step.
type Score struct {
	Reward float64
	// Through is the end of the step's window, up to which the score should have had every event.
	Through time.Duration
}

// Strike is the answer to a firing.
type Strike struct {
	// Op is what the next step will be, or nil if the firing brings none.
	Op *fault.Proposal
	// Hold is how long the node may stay frozen for it.
	Hold time.Duration
	// Triggers are all that stay armed.
	Triggers []protocol.Trigger
}

// Forgetful is for a strategy or a planner with nothing to save.
type Forgetful struct{}

// Parts returns none.
func (Forgetful) Parts() []checkpoint.Part { return nil }

// Unarmed is for a planner that arms no trigger.
type Unarmed struct{}

// Strike brings none.
func (Unarmed) Strike(View, protocol.Firing) Strike { return Strike{} }
