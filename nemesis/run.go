package nemesis

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/timeline"
)

// ErrFinished rejects input for a run that has its verdict.
var ErrFinished = errors.New("the run has finished")

// maxTime bounds the times in a run, which keeps sums of them from overflowing.
const maxTime = 100 * 365 * 24 * time.Hour

// Run is one test, from setup to verdict.
type Run struct {
	s        runState
	campaign *Campaign
	random   *rand.Rand
	opKinds  map[opKind]timeline.Kind
	menu     []choice
	scratch  [][]timeline.Event
}

type runState struct {
	ID       string
	Setup    Setup
	Chance   *rand.PCG
	Now      time.Duration
	Finished bool
	Verdict  Verdict
	// Began is the first time that the test gave. Jepsen's clock starts seconds earlier, before its nemesis is set up.
	Began time.Duration

	OpBatches timeline.Batches
	// LastOp and LastNemesisOp are the latest times in the history.
	LastOp, LastNemesisOp time.Duration
	Clients               clients
	Condition             condition
	// Busy is the op that the nemesis is carrying out, if its F isn't empty.
	Busy nemesisOp
	// Healing names the offered ops that heal. OfferedFault says that another has come since the last of those.
	Healing      []string
	OfferedFault bool
	LastVictims  []int
	// HealingOffers is how many offers healed when last there were any, which hints at how much is left to heal.
	HealingOffers int
	// SlowOffers names the offered ops that took too long, the last time, for a strike to wait for.
	SlowOffers map[string]bool

	Observers []observer
	Timeline  *timeline.Timeline
	Coverage  coverage
	Recent    recent
	// StepSummary and InStep cover the events of the step so far.
	StepSummary timeline.Summariser
	InStep      stepCounts
	// Activity is how much each node has sent and served lately, and Trails are its latest rare kinds of event.
	Activity []float64
	Trails   [][]timeline.Kind

	Step      step
	Episode   episode
	Decisions int64
	Triggers  armedTriggers
	Feedback  feedback

	Crashes  crashLog
	Findings []Finding
	Warnings []string
	Records  Records

	ByType                                         ByType
	NemesisOps, Faults, FailedOps, Strikes, Events int64
	Steps                                          int
}

func (r *Run) strategy() Strategy { return r.campaign.s.Strategy }

// uses reports whether the run's strategy has a part. Random shares Adaptive's
// legal actions and jitter, and nothing that needs feedback.
func (r *Run) uses(part Part) bool {
	has := r.strategy() == Adaptive || r.strategy() == Random && (part == Masking || part == Pace)
	return has && !slices.Contains(r.s.Setup.Without, part)
}

// Finish closes the run with its checker's verdict.
func (r *Run) Finish(verdict Verdict) error {
	if r.s.Finished {
		return ErrFinished
	}
	valid := verdict.Valid.Name()
	if verdict.Valid.Kind != edn.KindBool && valid != "unknown" {
		return fmt.Errorf(":valid? is %v; it must be true, false or :unknown", verdict.Valid)
	}
	if valid == "unknown" {
		verdict.Valid = edn.Keyword(valid)
	}
	r.s.Timeline.Advance(timeline.End, r.visit)
	r.closeLastWindow()
	if r.s.Step.Phase == running || r.s.Step.Phase == observing {
		r.recordStep(0)
	}
	r.judgeCrashes(true)
	if valid == "false" {
		r.reportVerdict(verdict)
	}
	r.traceFindings(timeline.End)
	r.recordTrace("", timeline.End)
	r.s.Finished, r.s.Verdict, r.s.Triggers = true, verdict, armedTriggers{}
	delete(r.campaign.runs, r.s.ID)
	return nil
}

// moveTo brings the run's time up to now.
func (r *Run) moveTo(now time.Duration) {
	if now > r.s.Now {
		r.campaign.s.Rate.pass(now-r.s.Now, r.s.Setup.FaultRate, r.strategy())
		r.s.Now, r.s.Began = now, cmp.Or(r.s.Began, now)
	}
}

func (r *Run) warn(format string, args ...any) {
	const maxWarnings = 50
	warning := fmt.Sprintf(format, args...)
	if len(r.s.Warnings) < maxWarnings && !slices.Contains(r.s.Warnings, warning) {
		r.s.Warnings = append(r.s.Warnings, warning)
	}
}

func (r *Run) checkBatch(batch int64) error {
	if r.s.Finished {
		return ErrFinished
	}
	if batch < 0 && batch != Unnumbered {
		return fmt.Errorf("batch %d: the numbers count up from 0", batch)
	}
	return nil
}

func checkTime(field string, t time.Duration) error {
	if t < 0 || t > maxTime {
		return fmt.Errorf("%s is %d; times are nanoseconds since the run began", field, t)
	}
	return nil
}
