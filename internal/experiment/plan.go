// Package experiment compares strategies over seeded trials.
//
// Every trial has its own chance, is saved as it ends, and is reused only by a
// comparison that would have run the very same trial. A run that dies is tried
// again, and a trial that keeps failing is lost: never a miss or a find.
package experiment

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"qnemesis/internal/experiment/load"
	"qnemesis/nemesis"
)

// maxTrials keeps a slip of the finger from planning more than memory holds.
const maxTrials = 10_000

// Size is how many trials of how long.
type Size struct {
	Trials   int           `json:"trials"`
	Duration time.Duration `json:"duration"`
}

// Plan describes a comparison.
type Plan struct {
	Target Target
	// Arms are the strategies. The first is the baseline.
	Arms []Arm
	// Bugs are what to find. With none, only the correct system is run.
	Bugs []Bug
	Seed int64
	// Hunt sizes the trials of each arm on each bug, States those on the
	// correct system, and Pilot those that measure adaptive's fault rate.
	Hunt, States, Pilot Size
	// FaultRate is the faults per minute of the matched arms. With 0, the pilot sets it.
	FaultRate float64
	// piloted has the rates that pilots set, by each bug's System.
	piloted map[string]float64
	// Parallel is how many trials run at once.
	Parallel int
	// Meter is set for a target that a busy machine would harm.
	Meter *load.Meter
	// Ledger keeps the trials. With nil, none is saved or reused.
	Ledger *Ledger
	// Progress, if set, is called by one goroutine at a time.
	Progress func(Progress)
}

// Progress says how far a stage of a comparison has come.
type Progress struct {
	Stage string
	// Done counts the Reused trials too.
	Done, Reused, Total int
	// Last says how the latest trial ended. It is empty at the start of a stage.
	Last string
	// Alarm says that Last is a finding on the correct system.
	Alarm bool
	// Lost says that Last is a trial that was given up.
	Lost bool
}

// Validate reports what is wrong with the plan.
func (p Plan) Validate() error {
	switch {
	case p.Hunt.Trials < 1 || p.Hunt.Trials > maxTrials:
		return fmt.Errorf("the number of trials must be from 1 to %d", maxTrials)
	case p.States.Trials < 0 || p.States.Trials > maxTrials:
		return fmt.Errorf("the number of trials for states must be from 0 to %d", maxTrials)
	case p.Pilot.Trials < 1 || p.Pilot.Trials > maxTrials:
		return fmt.Errorf("the number of pilot trials must be from 1 to %d", maxTrials)
	case min(p.Hunt.Duration, p.States.Duration, p.Pilot.Duration) <= 0:
		return errors.New("a duration must be positive")
	case len(p.Bugs) == 0 && p.States.Trials == 0:
		return errors.New("with no bug and no trials for states, there is nothing to run")
	case !(p.FaultRate >= 0) || math.IsInf(p.FaultRate, 0):
		return errors.New("the fault rate must be a positive number of faults per minute")
	case p.Parallel < 1:
		return errors.New("at least one trial must run at a time")
	}
	return p.Target.check(p)
}

// pilotArm is the arm whose fault rate the controls keep to: the first adaptive one.
func (p Plan) pilotArm() Arm {
	if i := slices.IndexFunc(p.Arms, func(a Arm) bool { return a.Strategy == nemesis.Adaptive }); i >= 0 {
		return p.Arms[i]
	}
	return Arm{Name: string(nemesis.Adaptive), Strategy: nemesis.Adaptive}
}
