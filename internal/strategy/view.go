package strategy

import (
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
)

// View is what a strategy may read of a run. What it returns must not be changed, or kept past the call.
type View interface {
	ID() string
	Setup() *protocol.Setup
	// Number is how many runs of the campaign started before this one.
	Number() uint64
	Now() time.Duration
	// Began is the first time that the test gave.
	Began() time.Duration
	// Horizon is how far the nodes' events are complete.
	Horizon() time.Duration

	// Free reports whether a step can begin: the nemesis is idle, and no op is waiting for it.
	Free() bool
	Step() *Progress
	// Pending returns the strike that has been promised to a firing and not begun, or nil.
	Pending() *Pending
	// LastTrigger is the highest id of a trigger so far.
	LastTrigger() int64

	Faults() Faults
	Judge() Judge
	Kinds() *signal.Kinds
	// Calibrated reports whether the campaign has had the calm windows that its states need.
	Calibrated() bool
}

// Faults is the reading half of a fault.Ledger.
type Faults interface {
	Condition() fault.Condition
	Busy() (fault.Op, bool)
	Latest() time.Duration
	Counts() fault.Counts
	Wellness() (wellness fault.Wellness, doubt string)
	Discredited(f string) bool
	Lasts(f string) bool
	Stands(f string) bool
}

// Judge is the reading half of a finding.Judge.
type Judge interface {
	Clients() finding.Clients
	RecoveryLimit() time.Duration
	Found(kind string) bool
}

// Phase is how far a step has come.
type Phase uint8

// The phases.
const (
	// Idle is the lack of a step.
	Idle Phase = iota
	// Proposed says that its op has been given out, and Running that it has been invoked.
	Proposed
	Running
	// Observing says that its window is open.
	Observing
)

// Progress is the step in progress.
type Progress struct {
	Phase    Phase           `cbor:"phase"`
	Op       *fault.Proposal `cbor:"op"`
	Record   protocol.Step   `cbor:"record"`
	Unscored bool            `cbor:"unscored"`
}

// Expected returns the condition once the step's op has completed.
func Expected(v View) fault.Condition {
	if step := v.Step(); step.Phase == Proposed || step.Phase == Running {
		return v.Faults().Condition().After(step.Op)
	}
	return v.Faults().Condition()
}

// Instructive reports whether there is anything to learn from the step: its fault didn't do nothing, as far as is known.
func Instructive(v View) bool {
	record := &v.Step().Record
	return !record.Ineffective && !v.Faults().Discredited(record.F)
}

// Pending is a strike that is waiting for the nemesis to be free.
type Pending struct {
	Op     fault.Proposal  `cbor:"op"`
	Firing protocol.Firing `cbor:"firing"`
}
