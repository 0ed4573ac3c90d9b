package experiment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Compare runs the trials of a plan that its ledger lacks, and analyses them all.
// If ctx's deadline passes, it analyses the trial numbers that were complete by then, if any.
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
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil && r.keepCompleteNumbers() {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	return analyse(r.Plan, r.finished), nil
}

type runner struct {
	Plan
	// learned holds the campaigns that warm-ups left, by their seeds.
	learned  map[int64][]byte
	finished []finished

	mu       sync.Mutex
	progress Progress
}

func (r *runner) needsPilot() bool {
	return r.FaultRate == 0 && slices.ContainsFunc(r.Arms, Arm.matched)
}

func (r *runner) pilotTrials() (trials []trial) {
	for number := 1; r.needsPilot() && number <= r.Pilot.Trials; number++ {
		trials = append(trials, r.trial(pilot, r.pilotArm(), NoBug, number, r.Pilot.Duration))
	}
	return trials
}

// mainTrials alternates the arms, so that a machine whose load drifts treats them alike.
func (r *runner) mainTrials() (trials []trial) {
	add := func(why purpose, bug string, number int, size Size) {
		for _, arm := range r.Arms {
			if number <= size.Trials {
				trials = append(trials, r.trial(why, arm, bug, number, size.Duration))
			}
		}
	}
	for number := 1; number <= max(r.Hunt.Trials, r.States.Trials); number++ {
		if r.Target.switchable() {
			add(survey, NoBug, number, r.States)
		}
		for _, bug := range r.Bugs {
			add(hunt, bug.Name, number, r.Hunt)
		}
	}
	return trials
}

// keepCompleteNumbers drops every trial from the number of the first unfinished one, and says whether any is left.
// Dropping only the unfinished ones would keep the quick finds, and lose the misses.
func (r *runner) keepCompleteNumbers() bool {
	complete := r.finished[slices.IndexFunc(r.finished, func(f finished) bool { return len(f.Runs) == 0 })].Number - 1
	r.finished = filter(r.finished, func(f finished) bool { return f.Number <= complete || f.Purpose == pilot })
	r.Hunt.Trials = min(r.Hunt.Trials, complete)
	return complete > 0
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
		r.learned[f.Seed] = f.Learned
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
	rate := exposureOf(r.finished[before:]...).perMinute()
	if rate == 0 {
		return fmt.Errorf("%s injected no fault in the pilot, so there is no rate to match: run for longer, or give a fault rate", r.pilotArm().Name)
	}
	// Two digits are all that a pilot can tell, and let a slightly different one reuse the controls' trials.
	var err error
	r.FaultRate, err = strconv.ParseFloat(fmt.Sprintf("%.2g", rate), 64)
	return err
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
	result, err := r.Target.run(ctx, f.trial, learned)
	if err != nil {
		return fmt.Errorf("%v (seed %d): %w", f.trial, f.Seed, err)
	}
	f.outcome = result
	if err := r.Ledger.save(r.Target, f.trial, f.outcome); err != nil {
		return fmt.Errorf("saving a trial: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.Done++
	r.progress.Alarm = r.onCorrectSystem(*f) && f.found()
	r.progress.Last = fmt.Sprintf("%v: no finding", f.trial)
	if f.found() {
		r.progress.Last = fmt.Sprintf("%v: a finding at %s", f.trial, FormatSeconds(f.Time.Seconds()))
	}
	r.report()
	return nil
}

func (r *runner) report() {
	if r.Progress != nil {
		r.Progress(r.progress)
	}
}

func (p Plan) onCorrectSystem(f finished) bool { return p.Target.switchable() && f.Bug == NoBug }
