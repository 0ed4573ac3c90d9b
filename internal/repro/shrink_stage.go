package repro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/store"
	"qnemesis/internal/target/sim"
)

const (
	simBudget  = time.Minute
	realBudget = 30 * time.Minute
	// fileTries is how often a file is played to get the finding that it is to keep.
	fileTries = 3
)

// Search says how to shrink.
type Search struct {
	// Budget, Workers and Replays are as in a Plan. The default budget depends on the system.
	Budget           time.Duration
	Workers, Replays int
	// Output is the file to save the schedule in. The default is in the stage's data folder.
	Output string
	// Progress is told of each better schedule, and of each replay that is slow.
	Progress io.Writer
}

// Shrunk is a shrunk finding, and where its schedule is.
type Shrunk struct {
	Finding   string `json:"finding"`
	Signature string `json:"signature"`
	Result
	File string `json:"schedule"`
}

// Shrink shrinks a stored finding, or a schedule's file.
func (s *Stage) Shrink(ctx context.Context, name string, o Search) (Shrunk, error) {
	subject, err := loadSubject(s.Data, name)
	if err != nil {
		return Shrunk{}, err
	}
	plan := Plan{Workers: o.Workers, Replays: o.Replays, Budget: cmp.Or(o.Budget, simBudget)}
	if plan.Replay, err = s.simulated(subject.schedule); err != nil {
		return Shrunk{}, err
	}
	if subject, err = s.examine(ctx, subject); err != nil {
		return Shrunk{}, err
	}
	if plan.Exact = plan.Replay != nil; !plan.Exact {
		plan.Replay, plan.Budget = s.narrated(subject, o.Progress), cmp.Or(o.Budget, realBudget)
	}
	plan.Schedule, plan.Test, plan.Found = subject.schedule, subject.test, subject.found
	return s.search(ctx, plan, o)
}

// simulated returns nil for a schedule that needs a real system.
func (s *Stage) simulated(script Schedule) (Replay, error) {
	if len(s.Command) > 0 {
		return nil, nil
	}
	spec, err := specOf(script)
	if err != nil || spec.Target != "sim" {
		return nil, err
	}
	config := sim.Config{Bug: spec.Bug, Observe: spec.Observe, UselessFaults: spec.UselessFaults, NoisyKinds: spec.NoisyKinds}
	return OnSim(config, time.Duration(spec.RecoveryLimit)), nil
}

// search saves each better schedule as it comes, so that an interruption loses nothing.
func (s *Stage) search(ctx context.Context, plan Plan, o Search) (outcome Shrunk, err error) {
	outcome.Finding, outcome.Signature = plan.Schedule.Finding, plan.Schedule.Signature
	outcome.File = cmp.Or(o.Output, filepath.Join(s.Data, "schedules", store.FileName(outcome.Finding)+".edn"))
	plan.Kept = func(better Schedule) error {
		fmt.Fprintf(o.Progress, "kept: %s in %v\n", schedule.CountFaults(better.Faults(plan.Test)), better.Until.Round(time.Second))
		return better.Save(outcome.File)
	}
	if err := plan.Kept(plan.Schedule); err != nil {
		return outcome, err
	}
	if outcome.Result, err = Shrink(ctx, plan); ctx.Err() != nil {
		err = errors.New("the search was interrupted")
	} else if err == nil {
		err = schedule.Shortest{
			Recurrence: Recurrence{Reproduced: outcome.Reproduced, Replays: outcome.Replays}, FaultsBefore: outcome.FaultsBefore, Text: outcome.Schedule.String(),
		}.Keep(s.Data, outcome.Finding)
	}
	if err != nil {
		err = fmt.Errorf("%w\nThe best schedule so far is in %s", err, outcome.File)
	}
	return outcome, err
}

// examine plays a file, to learn what its test allows and what it finds.
func (s *Stage) examine(ctx context.Context, of subject) (subject, error) {
	for try := 0; !of.found.Failed; try++ {
		if try == fileTries {
			return of, fmt.Errorf("there is nothing to shrink: the schedule didn't give its finding in %d replays", fileTries)
		}
		run, err := s.Play(ctx, of.schedule)
		if err != nil {
			return of, err
		}
		for _, finding := range run.Findings {
			if of.schedule.IsFor(finding) {
				of.schedule.Finding, of.schedule.Signature = finding.ID, finding.Signature
			}
		}
		of.test, of.found = run.test, run.outcome
	}
	var err error
	of.schedule, err = of.schedule.Checked(of.test)
	return of, err
}

// narrated tells of each replay, as real ones are slow.
func (s *Stage) narrated(of subject, progress io.Writer) Replay {
	var telling sync.Mutex
	return func(ctx context.Context, script Schedule) (Outcome, error) {
		run, err := s.Play(ctx, script)
		telling.Lock()
		defer telling.Unlock()
		if err != nil && ctx.Err() == nil {
			fmt.Fprintf(progress, "a replay went wrong: %v\n", err)
		} else if err == nil {
			said := map[bool]string{true: "the same finding", false: "no such finding (" + run.Verdict + ")"}[run.Reproduced]
			fmt.Fprintf(progress, "run %s, %s: %s\n", run.Run, schedule.CountFaults(script.Faults(of.test)), strings.Join(append([]string{said}, run.Departures...), "; "))
		}
		return run.outcome, err
	}
}
