package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Compare runs the trials of a plan that its ledger lacks, and analyses them all. If ctx ends, or trials
// keep being lost, it analyses the trial numbers that were complete by then, if any. Those results come
// with the error, except after a deadline.
func Compare(ctx context.Context, plan Plan) (*Results, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	if err := plan.Ledger.prepare(); err != nil {
		return nil, err
	}
	r := &runner{Plan: plan, learned: map[int64][]byte{}}
	if err := r.warmUp(ctx); err != nil {
		return nil, err
	}
	if err := r.matchRates(ctx); err != nil {
		return nil, err
	}
	err := r.stage(ctx, "trials", r.mainTrials())
	cut := r.keepCompleteNumbers()
	if !slices.ContainsFunc(r.finished, func(f finished) bool { return f.whole() && (f.Purpose == hunt || f.Purpose == survey) }) {
		return nil, cmp.Or(err, r.lastLoss)
	}
	results := analyse(r.Plan, r.finished)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		return results, nil
	}
	if cut {
		results.Warnings = append(results.Warnings, fmt.Sprintf("The comparison stopped early, with %d of its %d trials a side.", r.Hunt.Trials, plan.Hunt.Trials))
	}
	if slices.ContainsFunc(results.Arms(), (*ArmResult).empty) {
		err = cmp.Or(err, r.lastLoss)
	}
	return results, err
}

type runner struct {
	Plan
	// learned holds the campaigns that warm-ups left, by their seeds.
	learned  map[int64][]byte
	finished []finished

	mu       sync.Mutex
	progress Progress
	// lostInARow counts the trials lost since one was finished.
	lostInARow int
	lastLoss   error
}

func (r *runner) needsPilot() bool {
	return r.FaultRate == 0 && slices.ContainsFunc(r.Arms, Arm.matched)
}

// pilotBugs stand for the systems that each need a pilot.
func (r *runner) pilotBugs() []Bug {
	if apart := filter(r.Bugs, func(bug Bug) bool { return bug.System != "" }); len(apart) > 0 {
		return apart
	}
	return []Bug{correctSystem}
}

func (r *runner) pilotTrials() (trials []trial) {
	for number := 1; r.needsPilot() && number <= r.Pilot.Trials; number++ {
		for _, bug := range r.pilotBugs() {
			trials = append(trials, r.trial(pilot, r.pilotArm(), bug, number, r.Pilot.Duration))
		}
	}
	return trials
}

// mainTrials alternates the arms, so that a machine whose load drifts treats them alike.
func (r *runner) mainTrials() (trials []trial) {
	add := func(why purpose, bug Bug, number int, size Size) {
		for _, arm := range r.Arms {
			if number <= size.Trials {
				trials = append(trials, r.trial(why, arm, bug, number, size.Duration))
			}
		}
	}
	for number := 1; number <= max(r.Hunt.Trials, r.States.Trials); number++ {
		if r.Target.switchable() {
			add(survey, correctSystem, number, r.States)
		}
		for _, bug := range r.Bugs {
			add(hunt, bug, number, r.Hunt)
		}
	}
	return trials
}

// keepCompleteNumbers drops every trial from the number of the first unfinished one, and says whether there was one.
// Dropping only the unfinished ones would keep the quick finds, and lose the misses.
func (r *runner) keepCompleteNumbers() bool {
	first := slices.IndexFunc(r.finished, func(f finished) bool { return errors.Is(f.err, errUnfinished) })
	if first < 0 {
		return false
	}
	complete := r.finished[first].Number - 1
	r.finished = filter(r.finished, func(f finished) bool { return f.Number <= complete || f.Purpose == pilot })
	r.Hunt.Trials = min(r.Hunt.Trials, complete)
	return true
}

// warmUp runs each warm-up once, for all the bugs of its trial number.
func (r *runner) warmUp(ctx context.Context) error {
	var trials []trial
	for _, t := range slices.Concat(r.pilotTrials(), r.mainTrials()) {
		if t.WarmUp == nil {
			continue
		}
		if _, planned := r.learned[t.WarmUp.Seed]; !planned {
			r.learned[t.WarmUp.Seed] = nil
			trials = append(trials, *t.WarmUp)
		}
	}
	err := r.stage(ctx, "warm-up", trials)
	for _, f := range r.finished {
		r.learned[f.Seed], err = f.Learned, cmp.Or(err, f.err)
	}
	return err
}

func (r *runner) matchRates(ctx context.Context) error {
	if !r.needsPilot() {
		return nil
	}
	before := len(r.finished)
	if err := r.stage(ctx, "pilot", r.pilotTrials()); err != nil {
		return err
	}
	r.piloted = map[string]float64{}
	for _, bug := range r.pilotBugs() {
		pilots := filter(r.finished[before:], func(f finished) bool { return f.whole() && f.Bug == bug.Name })
		if len(pilots) == 0 {
			return r.lastLoss
		}
		rate := exposureOf(pilots...).perMinute()
		if rate == 0 {
			return fmt.Errorf("%s injected no fault in the pilot, so there is no rate to match: run for longer, or give a fault rate", r.pilotArm().Name)
		}
		// Two digits are all that a pilot can tell, and let a slightly different one reuse the controls' trials.
		var err error
		if r.piloted[bug.System], err = strconv.ParseFloat(fmt.Sprintf("%.2g", rate), 64); err != nil {
			return err
		}
	}
	return nil
}

// stage adds the trials to r.finished, in their order.
func (r *runner) stage(ctx context.Context, name string, trials []trial) error {
	if len(trials) == 0 {
		return nil
	}
	r.progress = Progress{Stage: name, Total: len(trials)}
	results := make([]finished, len(trials))
	var missing []*finished
	for i, t := range trials {
		results[i].trial = t
		if saved, ok := r.Ledger.load(r.Target, t); ok {
			results[i].outcome = saved
			r.progress.Reused++
		} else {
			results[i].err = errUnfinished
			missing = append(missing, &results[i])
		}
	}
	r.progress.Done = r.progress.Reused
	r.report()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Parallel)
	for _, f := range missing {
		group.Go(func() error { return r.complete(ctx, f) })
	}
	err := group.Wait()
	r.finished = append(r.finished, results...)
	return err
}

func (r *runner) complete(ctx context.Context, f *finished) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var learned []byte
	if f.WarmUp != nil {
		learned = r.learned[f.WarmUp.Seed]
	}
	before := r.Meter.Read()
	result, err := r.Target.run(ctx, f.trial, learned)
	if use := r.Meter.Read().Since(before); use.Overloaded() {
		result.Overload = use.Warning(r.Parallel, "--parallel")
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		f.Failures, f.err = result.Failures, err
		return r.lose(f)
	}
	f.outcome, f.err = result, nil
	if err := r.Ledger.save(r.Target, f.trial, f.outcome); err != nil {
		return fmt.Errorf("saving a trial: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.Done++
	r.lostInARow, r.progress.Lost = 0, false
	r.progress.Alarm = r.onCorrectSystem(*f) && f.found()
	r.progress.Last = fmt.Sprintf("%v: no finding", f.trial)
	if f.found() {
		r.progress.Last = fmt.Sprintf("%v: a finding at %s", f.trial, FormatSeconds(f.Time.Seconds()))
	}
	r.report()
	return nil
}

// lose leaves a trial unsaved, so that the same command tries it again.
func (r *runner) lose(f *finished) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.Done++
	r.progress.Alarm, r.progress.Lost, r.progress.Last = false, true, fmt.Sprintf("%v: %s", f.trial, headline(f.err))
	r.report()
	r.lastLoss = fmt.Errorf("%v (seed %d): %w", f.trial, f.Seed, f.err)
	// Lost trials end sooner than others, so those that run side by side get their turn too.
	if r.lostInARow++; r.lostInARow >= max(mostLost, len(r.Arms)+1)*r.Parallel {
		return fmt.Errorf("%d trials in a row were lost, the last being %w", r.lostInARow, r.lastLoss)
	}
	return nil
}

func (r *runner) report() {
	if r.Progress != nil {
		r.Progress(r.progress)
	}
}

func (p Plan) onCorrectSystem(f finished) bool { return p.Target.switchable() && f.Bug == NoBug }
