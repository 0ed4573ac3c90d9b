package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"qnemesis/internal/experiment/shrink"
	"qnemesis/internal/schedule"
	"qnemesis/internal/target/sim"
)

const (
	simShrinkBudget  = time.Minute
	realShrinkBudget = 30 * time.Minute
	defaultReplays   = 10
	// fileTries is how often a file is played to get the finding that it is to keep.
	fileTries = 3
)

type shrinkOptions struct {
	stageOptions
	output  string
	budget  time.Duration
	replays int
	json    bool
}

// shrinkOutcome is what --json prints.
type shrinkOutcome struct {
	Finding   string `json:"finding"`
	Signature string `json:"signature"`
	shrink.Result
	File string `json:"schedule"`
}

func shrinkCommand() *cobra.Command {
	var o shrinkOptions
	cmd := &cobra.Command{
		Use:   "shrink FINDING|FILE [-- COMMAND]",
		Short: "Find the fewest faults that give the same finding",
		Long: `Find the fewest faults that give a finding with the same signature, save them as a
schedule for replay, and say how many fresh replays of it fail.

A finding from Jepsen needs its command. Give the test's time limit as ` + secondsMark + `,
so that short schedules get short runs.`,
		Example: `  qnemesis shrink 20260101-120000-abcdef.1 -o bug.edn
  qnemesis shrink 20260101-120000-abcdef.1 -- lein run test --time-limit ` + secondsMark,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.budget < 0 || o.budget == 0 && cmd.Flags().Changed("budget") || o.replays <= 0 {
				return errors.New("--budget and --replays must be positive")
			}
			outcome, err := o.shrink(cmd, args[0], cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if o.json {
				return printJSON(cmd.OutOrStdout(), outcome)
			}
			return outcome.tell(cmd.OutOrStdout())
		},
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&o.budget, "budget", 0, "how long to search, before the fresh replays (default 1m on sim, otherwise 30m)")
	flags.IntVar(&o.replays, "replays", defaultReplays, "how many fresh replays to end with")
	flags.StringVarP(&o.output, "output", "o", "", "the file to save the schedule in (default: DATA/schedules/FINDING.edn)")
	flags.BoolVar(&o.json, "json", false, "print the result as JSON")
	return cmd
}

func (o shrinkOptions) shrink(cmd *cobra.Command, name string, progress io.Writer) (outcome shrinkOutcome, err error) {
	subject, err := loadSubject(o.data, name)
	if err != nil {
		return outcome, err
	}
	plan := shrink.Plan{Replays: o.replays, Budget: cmp.Or(o.budget, simShrinkBudget)}
	if plan.Replay, err = o.simulated(subject.schedule); err != nil {
		return outcome, err
	}
	stage, err := o.open(cmd)
	if err != nil {
		return outcome, err
	}
	defer stage.close()
	if subject, err = stage.examine(cmd.Context(), subject); err != nil {
		return outcome, err
	}
	if plan.Exact = plan.Replay != nil; !plan.Exact {
		plan.Replay, plan.Budget = stage.narrated(subject, progress), cmp.Or(o.budget, realShrinkBudget)
	}
	plan.Schedule, plan.Test, plan.Found = subject.schedule, subject.test, subject.found
	return o.search(cmd.Context(), plan, progress)
}

// simulated returns nil for a schedule that needs a real system.
func (o shrinkOptions) simulated(script schedule.Schedule) (shrink.Replay, error) {
	if len(o.command) > 0 {
		return nil, nil
	}
	spec, err := specOf(script)
	if err != nil || spec.Target != "sim" {
		return nil, err
	}
	config := sim.Config{Bug: spec.Bug, Observe: spec.Observe, UselessFaults: spec.UselessFaults, NoisyKinds: spec.NoisyKinds}
	return shrink.OnSim(config, time.Duration(spec.RecoveryLimit)), nil
}

// search saves each better schedule as it comes, so that an interruption loses nothing.
func (o shrinkOptions) search(ctx context.Context, plan shrink.Plan, progress io.Writer) (outcome shrinkOutcome, err error) {
	outcome.Finding, outcome.Signature = plan.Schedule.Finding, plan.Schedule.Signature
	outcome.File = cmp.Or(o.output, filepath.Join(o.data, "schedules", unsafeInFileName.ReplaceAllString(outcome.Finding, "-")+".edn"))
	plan.Kept = func(better schedule.Schedule) error {
		fmt.Fprintf(progress, "kept: %s in %v\n", countFaults(better.Faults(plan.Test)), better.Until.Round(time.Second))
		return better.Save(outcome.File)
	}
	if err := plan.Kept(plan.Schedule); err != nil {
		return outcome, err
	}
	if outcome.Result, err = shrink.Shrink(ctx, plan); ctx.Err() != nil {
		err = errors.New("the search was interrupted")
	}
	if err != nil {
		err = fmt.Errorf("%w\nThe best schedule so far is in %s", err, outcome.File)
	}
	return outcome, err
}

// examine plays a file, to learn what its test allows and what it finds.
func (s *stage) examine(ctx context.Context, of subject) (subject, error) {
	for try := 0; !of.found.Failed; try++ {
		if try == fileTries {
			return of, fmt.Errorf("there is nothing to shrink: the schedule didn't give its finding in %d replays", fileTries)
		}
		run, err := s.play(ctx, of.schedule)
		if err != nil {
			return of, err
		}
		for _, finding := range run.Findings {
			if run.Reproduced && cmp.Or(of.schedule.Signature, finding.Signature) == finding.Signature {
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
func (s *stage) narrated(of subject, progress io.Writer) shrink.Replay {
	return func(ctx context.Context, script schedule.Schedule) (shrink.Outcome, error) {
		run, err := s.play(ctx, script)
		if err == nil {
			said := map[bool]string{true: "the same finding", false: "no such finding (" + run.Verdict + ")"}[run.Reproduced]
			fmt.Fprintf(progress, "run %s, %s: %s\n", run.Run, countFaults(script.Faults(of.test)), strings.Join(append([]string{said}, run.Departures...), "; "))
		}
		return run.outcome, err
	}
}

func countFaults(n int) string { return english.Plural(n, "fault", "") }

func (o shrinkOutcome) tell(out io.Writer) error {
	const longestShown = 40
	var text strings.Builder
	if len(o.Schedule.Ops) <= longestShown {
		fmt.Fprintln(&text, o.Schedule)
	}
	fmt.Fprintf(&text, "From %s to %d, in %s. The schedule is %s\n", countFaults(o.FaultsBefore), o.FaultsAfter, english.Plural(o.Trials, "trial", ""), o.File)
	if o.OutOfTime {
		text.WriteString("The search ran out of time, so fewer faults may do.\n")
	}
	fmt.Fprintf(&text, "%d of %d fresh replays failed with the same finding", o.Reproduced, o.Replays)
	if o.OtherSeeds != nil {
		fmt.Fprintf(&text, ", and %d of %d on other seeds", *o.OtherSeeds, o.Replays)
	}
	_, err := fmt.Fprintln(out, text.String()+".")
	return err
}
