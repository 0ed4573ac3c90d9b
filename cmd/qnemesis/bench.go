package main

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/bench"
	"qnemesis/internal/experiment"
	"qnemesis/internal/repro"
	"qnemesis/internal/store"
)

type benchOptions struct {
	suites bench.Suites
	table  string
}

// benchCommand is hidden since it needs a checkout, whose jepsen-tests/bench runs it.
func benchCommand() *cobra.Command {
	var o benchOptions
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Replay the benchmark's real bugs, or compare strategies on them",
		Example: `  jepsen-tests/bench replay etcd-14685
  jepsen-tests/bench compare tuning --parallel 4`,
		Hidden: true,
	}
	flags := cmd.PersistentFlags()
	flags.StringVar(&o.suites.Folder, "suites", "jepsen-tests", "the folder of the suites")
	flags.StringVar(&o.table, "table", "", "the table of bugs (default bugs.tsv, beside the suites)")
	flags.StringVar(&o.suites.Binaries, "binaries", "", "the folder of your own builds, each saved as SUITE/COMMIT")
	cmd.AddCommand(o.replayCommand(), o.compareCommand())
	return cmd
}

func (o *benchOptions) bugs(names []string) ([]bench.Bug, error) {
	bugs, err := bench.Load(cmp.Or(o.table, filepath.Join(o.suites.Folder, "bugs.tsv")))
	if err != nil {
		return nil, err
	}
	return bench.Select(bugs, names)
}

func (o *benchOptions) replayCommand() *cobra.Command {
	var batch bench.Replays
	var timeout time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "replay ID...",
		Short: "Play the kept schedules of bugs",
		Long: `Play the kept schedules of bugs. An ID may also be a suite, a class, tuning, held-out, all or ours.
The exit status is 1 if a bug showed, 0 if none did, and 2 if a replay proves nothing.
After an interruption, the same command resumes.`,
		Example: `  jepsen-tests/bench replay etcd-14685
  jepsen-tests/bench replay etcd nats --fixed --times 5 --parallel 3`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if batch.Bugs, err = o.bugs(names); err != nil {
				return err
			}
			batch.Suites = o.suites
			batch.Played = func(play bench.Play) { cmd.PrintErrln(play) }
			batch.Stage = func() *repro.Stage {
				return &repro.Stage{Timeout: timeout, Serve: replayServers(cmd), Log: cmd.ErrOrStderr()}
			}
			plays, err := batch.Run(cmd.Context())
			switch {
			case err != nil:
				return err
			case asJSON:
				err = printJSON(cmd.OutOrStdout(), plays)
			default:
				err = bench.WriteTally(cmd.OutOrStdout(), plays, batch.Times)
			}
			return cmp.Or(err, statusOf(plays))
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&batch.Fixed, "fixed", false, "play to the fixed release, or the control")
	flags.IntVar(&batch.Times, "times", 1, "replays of each bug")
	flags.IntVar(&batch.Parallel, "parallel", 1, "replays at once")
	flags.StringVar(&batch.Data, "data", store.DefaultDir, "the folder to store the runs in")
	flags.DurationVar(&timeout, "command-timeout", 20*time.Minute, "end a replay that takes longer, with the installing of its release")
	flags.BoolVar(&asJSON, "json", false, "print each replay as JSON, and not a table")
	return cmd
}

func statusOf(plays []bench.Play) error {
	switch {
	case slices.ContainsFunc(plays, func(p bench.Play) bool { return p.Showed }):
		return exitFinding
	case slices.ContainsFunc(plays, func(p bench.Play) bool { return p.Unjudged != "" }):
		return errors.New("no bug showed, but a replay proves nothing")
	}
	return nil
}

func (o *benchOptions) compareCommand() *cobra.Command {
	var trials compareOptions
	var runLength time.Duration
	cmd := &cobra.Command{
		Use:   "compare [ID...]",
		Short: "Measure how soon strategies find the bugs",
		Long: `Measure how soon strategies find the bugs, in test time. An ID may also be a suite, a class,
tuning, held-out or ours. Only a finding with the bug's signature counts. Pilots run on the fixed releases.
adaptive and paper get agents with no settings, and adaptive-no-agent none.
Each trial is saved as it ends, so the same command resumes.`,
		Example: `  jepsen-tests/bench compare --strategies jepsen --trials 3 --parallel 4
  jepsen-tests/bench compare tuning --strategies jepsen-matched,adaptive --trials 5`,
		RunE: func(cmd *cobra.Command, names []string) error {
			bugs, err := o.bugs(names)
			if err != nil {
				return err
			}
			trials.fillDefaults(cmd, false)
			unlessGiven(cmd, "strategies", &trials.strategies, []string{"jepsen", "adaptive"})
			target := &experiment.Benchmark{Around: experiment.Around{Command: trials.command(o.suites.Script())}, RunLength: runLength, Agent: bench.AgentFlags()}
			if trials.plan.Bugs, target.Known, err = o.suites.Compared(bugs, runLength); err != nil {
				return err
			}
			trials.plan.Target, trials.around = target, &target.Around
			return trials.measure(cmd, false)
		},
	}
	trials.addTrialFlags(cmd)
	strategies := cmd.Flag("strategies")
	strategies.DefValue, strategies.Usage = "[jepsen,adaptive]", "the strategies, the baseline first; also adaptive-no-agent"
	cmd.Flags().DurationVar(&runLength, "run-length", time.Minute, "the time limit of each run")
	return cmd
}
