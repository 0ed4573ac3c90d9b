package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/timeline"
)

// ErrFinished rejects input for a run that has its verdict.
var ErrFinished = errors.New("the run has finished")

// Run is one test, from setup to verdict.
type Run struct {
	s        runState
	campaign *Campaign
	steps    steps
	faults   *fault.Ledger
	signals  *signal.Recorder
	judge    *finding.Judge
	planner  strategy.Planner
}

type runState struct {
	ID    string         `cbor:"id"`
	Setup protocol.Setup `cbor:"setup"`
	// Number is how many runs of the campaign started before it.
	Number uint64 `cbor:"number"`
	// Verdict is the checker's, once the run has finished.
	Verdict protocol.Verdict `cbor:"-"`
	// Unstruck is fixed then too, as the kinds' numbers may pass to others.
	Unstruck []string `cbor:"-"`

	Now time.Duration `cbor:"now"`
	// Began is the first time that the test gave. Jepsen's clock starts seconds earlier, before its nemesis is set up.
	Began time.Duration `cbor:"began"`
	// Released is how far the timeline has been.
	Released time.Duration `cbor:"released"`
	// LastOp is the latest time in the history.
	LastOp    time.Duration    `cbor:"last-op"`
	OpBatches timeline.Batches `cbor:"op-batches"`
	ByType    protocol.ByType  `cbor:"by-type"`

	// Traced is how many of the findings have their faults and trace.
	Traced   int      `cbor:"traced"`
	Warnings []string `cbor:"warnings"`
	// Windows and Traces have closed, and wait to be drained.
	Windows []protocol.Window `cbor:"windows"`
	Traces  []protocol.Trace  `cbor:"traces"`
}

func (r *Run) finished() bool { return !r.s.Verdict.Valid.IsZero() }

// Finish closes the run with its checker's verdict.
func (r *Run) Finish(verdict protocol.Verdict) error {
	if r.finished() {
		return ErrFinished
	}
	if verdict.Valid.Name() == "unknown" {
		verdict.Valid = edn.Keyword("unknown")
	} else if verdict.Valid.Kind != edn.KindBool {
		return fmt.Errorf(":valid? is %v; it must be true, false or :unknown", verdict.Valid)
	}
	r.release(timeline.End)
	r.recordStep(0)
	r.steps.disarm()
	before := slices.Clone(r.judge.Findings())
	r.judge.Close(verdict, r.s.LastOp, r.s.Now)
	// The logs can date a crash earlier than its agent did.
	for i, was := range before {
		if found := &r.judge.Findings()[i]; found.Time != was.Time {
			found.Faults = r.steps.opsBefore(found.Time)
		}
	}
	r.traceFindings(timeline.End)
	r.s.Traces = append(r.s.Traces, protocol.Trace{Events: r.signals.Trace(timeline.End)})
	r.s.Verdict, r.s.Unstruck = verdict, r.signals.Unstruck()
	delete(r.campaign.runs, r.s.ID)
	return nil
}

func (r *Run) tell(news strategy.News) { r.planner.Observe(view{r}, news) }

// moveTo brings the run's time up to now.
func (r *Run) moveTo(now time.Duration) {
	if now > r.s.Now {
		r.tell(strategy.Elapsed(now - r.s.Now))
		r.s.Now, r.s.Began = now, cmp.Or(r.s.Began, now)
	}
}

func (r *Run) release(until time.Duration) {
	closed := r.signals.Advance(until, func(events []timeline.Event) {
		r.faults.Witness(events, r.campaign.atlas.Kinds.Name)
		r.tell(strategy.Released(events))
	})
	r.s.Windows, r.s.Released = append(r.s.Windows, closed...), max(r.s.Released, until)
	r.checkLandings()
}

// checkLandings revises the steps of faults that have turned out not to have landed.
func (r *Run) checkLandings() {
	seen := func(node int) time.Duration { return min(r.signals.Through(node), max(1, r.s.Released)) }
	for _, refuted := range r.faults.Conclude(seen, r.s.Released == timeline.End) {
		r.judge.Refute(refuted.F, refuted.Invoked)
		r.steps.revise(refuted.F, refuted.Invoked, func(step *protocol.Step) { step.Failed, step.Ineffective = true, true })
	}
}

// advance releases the timeline up to a time, and traces the findings that it has passed.
func (r *Run) advance(until time.Duration) {
	r.release(until)
	r.traceFindings(until)
}

// traceFindings gives findings their faults and traces, once the timeline and the steps have passed them.
func (r *Run) traceFindings(released time.Duration) {
	for findings := r.judge.Findings(); r.s.Traced < len(findings); r.s.Traced++ {
		found := &findings[r.s.Traced]
		if released != timeline.End && (found.Time > released || r.steps.unrecordedBy(found.Time)) {
			return
		}
		found.Faults = r.steps.opsBefore(found.Time)
		r.s.Traces = append(r.s.Traces, protocol.Trace{Finding: found.ID, Events: r.signals.Trace(found.Time)})
	}
}

func (r *Run) warn(warnings ...string) {
	const maxWarnings = 50
	for _, warning := range warnings {
		if len(r.s.Warnings) < maxWarnings && !slices.Contains(r.s.Warnings, warning) {
			r.s.Warnings = append(r.s.Warnings, warning)
		}
	}
}
