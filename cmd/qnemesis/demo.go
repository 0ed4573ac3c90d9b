package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/experiment"
	"qnemesis/internal/experiment/present"
	"qnemesis/internal/repro"
	"qnemesis/internal/store"
	"qnemesis/internal/target"
	"qnemesis/internal/target/builtin"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
	"qnemesis/server"
)

const (
	// demoBug comes out quickly under any strategy, which leaves the time to the comparison.
	demoBug         = "read-at-startup"
	demoRunDuration = 10 * time.Minute
	demoBudget      = 5 * time.Minute
	// shownFaults is how many of the nemesis ops before the finding are listed.
	shownFaults = 10
	// shrinkShare is the part of the time limit that is kept for shrinking.
	shrinkShare = 5
)

type demo struct {
	bug, data string
	seed      int64
	trials    int
	limit     time.Duration
	json      bool
	// story receives the text, as it happens.
	story io.Writer
}

// demoOutcome is what --json prints.
type demoOutcome struct {
	Run builtin.Outcome `json:"run"`
	// Faults are the last nemesis ops before the run's finding.
	Faults     []nemesis.Step      `json:"faults"`
	Comparison *experiment.Results `json:"comparison"`
	Report     string              `json:"report,omitempty"`
	Reproducer *repro.Shrunk       `json:"reproducer"`
}

func demoCommand() *cobra.Command {
	var d demo
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Find a bug, compare strategies and shrink the bug, with nothing to install",
		Long: `Start the server, test a simulated Raft store against it over HTTP, and show the
faults that led to a bug. Then compare adaptive with random on all of the store's
bugs, with as many seeds as fit in the time limit. Last, shrink the first bug's faults
to a short reproducer. Needs no root, JVM or network.`,
		Example: "  qnemesis demo --bug ack-before-sync",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return d.execute(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&d.bug, "bug", demoBug, "the bug to find first; run --help lists them")
	flags.Int64Var(&d.seed, "seed", 1, "the seed of the run and of the comparison")
	flags.IntVar(&d.trials, "trials", 10, "the most seeds to compare on")
	flags.DurationVar(&d.limit, "time-limit", 40*time.Second, "the real time after which the demo makes do with the seeds that it has")
	flags.StringVar(&d.data, "data", store.DefaultDir, "the folder to store the run and the report in")
	flags.BoolVar(&d.json, "json", false, "print the result as JSON")
	return cmd
}

func (d demo) execute(cmd *cobra.Command) error {
	if d.limit <= 0 || d.trials <= 0 {
		return errors.New("--time-limit and --trials must be positive")
	}
	if d.story = cmd.OutOrStdout(); d.json {
		d.story = cmd.ErrOrStderr()
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), d.limit-d.limit/shrinkShare)
	defer cancel()
	var outcome demoOutcome
	if err := d.findBug(cmd, &outcome); err != nil {
		return err
	}
	if err := d.compare(ctx, cmd.ErrOrStderr(), &outcome); err != nil {
		return err
	}
	if err := d.shrink(cmd, &outcome); err != nil || !d.json {
		return err
	}
	return printJSON(cmd.OutOrStdout(), outcome)
}

func (d demo) shrink(cmd *cobra.Command, outcome *demoOutcome) error {
	if len(outcome.Run.Findings) == 0 {
		return nil
	}
	finding := outcome.Run.Findings[0].ID
	d.say("\n3. Shrink finding %s to a reproducer\n", finding)
	search := repro.Search{Budget: d.limit / shrinkShare, Replays: defaultReplays, Progress: io.Discard}
	shrunk, err := (&repro.Stage{Data: d.data}).Shrink(cmd.Context(), finding, search)
	if err != nil {
		return err
	}
	outcome.Reproducer = &shrunk
	if err := tellShrunk(d.story, shrunk); err != nil {
		return err
	}
	d.say("Run it again with `qnemesis replay %s`.", shrunk.File)
	return nil
}

func (d demo) say(format string, args ...any) { fmt.Fprintf(d.story, format+"\n", args...) }

func (d demo) findBug(cmd *cobra.Command, outcome *demoOutcome) error {
	test, err := builtin.Spec{
		Target: "sim", Bug: d.bug, Strategy: nemesis.Adaptive, Seed: d.seed, Duration: demoRunDuration, Interval: target.DefaultInterval,
	}.Test()
	if err != nil {
		return err
	}
	test.Setup.Name = "demo " + store.NewRunID()
	private, err := openServer(server.Config{Data: d.data}, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer private.close()
	connection := private.Client

	d.say("1. Find a bug\n\nA simulated Raft store of %d nodes sends its history to the server at %s, as EDN,", len(test.Setup.Nodes), private.URL)
	d.say("and asks it for faults. The server is told nothing of the bug that is switched on:\n  %s\n", describeBug(d.bug))
	whole := cmd.Context()
	half, cancel := context.WithTimeout(whole, d.limit/2)
	defer cancel()
	test.Progress = runProgress(cmd.ErrOrStderr())
	outcome.Run, err = test.Perform(half, d.data, connection)
	if err != nil && (half.Err() == nil || whole.Err() != nil) {
		return err
	}
	if err != nil && len(outcome.Run.Findings) == 0 {
		d.say("Nothing was found within %v of real time. Raise --time-limit.", d.limit/2)
		return nil
	}
	outcome.Faults, err = faultsBefore(private.store, outcome.Run.Document)
	d.tellRun(outcome.Run, outcome.Faults)
	return err
}

func describeBug(name string) string {
	for _, bug := range sim.Bugs() {
		if bug.Name == name {
			return name + ": " + bug.Summary
		}
	}
	return sim.NoBug
}

func faultsBefore(stored *store.Store, run nemesis.Document) ([]nemesis.Step, error) {
	if len(run.Findings) == 0 {
		return []nemesis.Step{}, nil
	}
	steps, err := stored.Steps(run.Run, 0)
	steps = slices.DeleteFunc(steps, func(step nemesis.Step) bool { return !slices.Contains(run.Findings[0].Faults, step.Number) })
	return steps[max(0, len(steps)-shownFaults):], err
}

func (d demo) tellRun(run builtin.Outcome, faults []nemesis.Step) {
	effort := fmt.Sprintf("%v of virtual time, %d client ops and %d faults", run.Result.Elapsed.Round(time.Second), run.Result.Ops.Invoke, run.Faults)
	if len(run.Findings) == 0 {
		d.say("Nothing was found in %s. The verdict is %s.", effort, run.Verdict)
		return
	}
	finding := run.Findings[0]
	d.say("Found after %s: %s.\nThe last faults before it, with their healing:\n", effort, finding.Summary)
	table := tabwriter.NewWriter(d.story, 0, 0, 2, ' ', 0)
	for _, step := range faults {
		fmt.Fprintf(table, "%9.3fs\t%s\t%s%s\n", step.Start.Seconds(), step.F, step.Value, remarkOn(step))
	}
	headline, _, _ := strings.Cut(finding.Evidence, "\n")
	fmt.Fprintf(table, "%9.3fs\t%s\n", finding.Time.Seconds(), cmp.Or(headline, finding.Summary))
	table.Flush()
	d.say("\nThis is finding %s, and its history is %s.", finding.ID, run.History)
}

func remarkOn(step nemesis.Step) string {
	switch {
	case step.Failed:
		return " (failed)"
	case step.Trigger != nil:
		return fmt.Sprintf(" (struck at %s on %s)", step.Trigger.Kind, step.Trigger.Node)
	}
	return ""
}

// compare takes every bug, so that none is picked to suit a strategy.
func (d demo) compare(ctx context.Context, progress io.Writer, outcome *demoOutcome) (err error) {
	cluster, size := experiment.Sim(sim.Config{}), experiment.Size{Trials: d.trials, Duration: demoBudget}
	plan := experiment.Plan{
		Target: cluster, Bugs: cluster.Bugs, Seed: d.seed, Parallel: runtime.GOMAXPROCS(0), Progress: showProgress(progress),
		Hunt: size, States: size, Pilot: experiment.Size{Trials: simPilotTrials, Duration: demoBudget},
	}
	if plan.Arms, err = experiment.ParseArms([]string{string(nemesis.Random), string(nemesis.Adaptive)}); err != nil {
		return err
	}
	d.say("\n2. Compare adaptive with random, on all %d bugs\n", len(plan.Bugs))
	results, err := experiment.Compare(ctx, plan)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		d.say("Not one seed finished within %v, so there is no comparison. Raise --time-limit, or run `qnemesis compare`.", d.limit)
		return nil
	case errors.Is(err, context.Canceled):
		return errors.New("the demo was interrupted")
	case err != nil:
		return err
	case results.Trials < d.trials:
		d.say("\n%d of %d seeds finished within the time limit of %v.", results.Trials, d.trials, d.limit)
	}
	outcome.Comparison = results
	if err := present.Brief(d.story, results); err != nil {
		return err
	}
	if outcome.Report, err = present.Save(newComparisonDir(d.data), results); err != nil {
		return err
	}
	d.say("\nThese trials were short; `qnemesis compare` runs longer ones.\nThe report, with each bug and plots, is %s", outcome.Report)
	return nil
}
