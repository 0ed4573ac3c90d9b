package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/experiment"
	"qnemesis/internal/experiment/load"
	"qnemesis/internal/experiment/present"
	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/store"
	"qnemesis/internal/target/sim"
	"qnemesis/server"
)

// Defaults that depend on the target or on other flags.
const (
	realTrialDuration = 10 * time.Minute
	simPilotTrials    = 3
	longestPilot      = 20 * time.Minute
)

type compareOptions struct {
	plan                   experiment.Plan
	sim                    sim.Config
	strategies, bugs, pins []string
	target, data, out      string
	json, fresh            bool
	timeout, runLength     time.Duration
	// around is the target, if that runs commands.
	around *experiment.Around
}

func compareCommand() *cobra.Command {
	var o compareOptions
	cmd := &cobra.Command{
		Use:   "compare [flags] [-- COMMAND [ARGUMENT...]]",
		Short: "Compare strategies over seeded trials",
		Long: `Compare strategies by how soon they find bugs and how many states they reach,
on a built-in target or around any Jepsen command that uses the adapter.

The first strategy is the baseline. A pilot sets random and jepsen-matched to
adaptive's fault rate. Each trial is saved as it ends, so the same command
resumes after an interruption, and a larger comparison reuses a smaller one.`,
		Example: `  qnemesis compare --strategies random,adaptive --bug narrow --trials 10 --duration 30m
  qnemesis compare --strategies adaptive-no-triggers,adaptive --bug tuning
  qnemesis compare --strategies jepsen-matched,adaptive --trials 60 --parallel 4 -- jepsen-tests/run etcd --time-limit 60`,
		RunE: o.compare,
	}
	o.addTrialFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.target, "target", "sim", "the built-in target: sim or etcd")
	flags.StringSliceVar(&o.bugs, "bug", []string{experiment.AllBugs}, "bugs, classes of bug, held-out, tuning, all or none")
	flags.IntVar(&o.plan.States.Trials, "states-trials", 0, "trials on the correct system, for states and false alarms; 0 skips them (default --trials)")
	flags.DurationVar(&o.plan.States.Duration, "states-duration", 0, "the length of each of those (default --duration)")
	flags.DurationVar(&o.runLength, "run-length", 0, "divide each trial into runs of this length, each on a fresh cluster (default one run)")
	flags.StringVar((*string)(&o.sim.Observe), "observe", string(sim.Functions), "what is seen of the simulated nodes: functions, logs or none")
	flags.IntVar(&o.sim.UselessFaults, "useless-faults", 0, "faults that do nothing, added to the simulated cluster")
	flags.IntVar(&o.sim.NoisyKinds, "noisy-kinds", 0, "kinds of event that happen at random, added to the simulated cluster")
	return cmd
}

// addTrialFlags adds the flags that suit any target.
func (o *compareOptions) addTrialFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&o.strategies, "strategies", []string{"random", "adaptive"}, "the strategies, the baseline first; also adaptive-no-PART and adaptive-warm")
	flags.IntVar(&o.plan.Hunt.Trials, "trials", 10, "trials of each strategy on each bug")
	flags.DurationVar(&o.plan.Hunt.Duration, "duration", 0, "the budget of a trial (default 1h of virtual time, or 10m on a real system)")
	flags.Int64Var(&o.plan.Seed, "seed", 1, "the seed that every trial's own is derived from")
	flags.Float64Var(&o.plan.FaultRate, "fault-rate", 0, "faults a minute for random and jepsen-matched, in place of a pilot")
	flags.IntVar(&o.plan.Pilot.Trials, "pilot-trials", 0, "trials in the pilot (default 3, or 1 on a real system)")
	flags.DurationVar(&o.plan.Pilot.Duration, "pilot-duration", 0, "the length of each of those (default --duration, up to 20m)")
	flags.IntVar(&o.plan.Parallel, "parallel", 0, "trials at once (default one for each core, or 1 on a real system)")
	flags.DurationVar(&o.timeout, "command-timeout", 0, "end the command if one run takes longer; 0 is never (default --duration and an hour)")
	flags.StringSliceVar(&o.pins, "pin", nil, "save and reuse trials under `[STRATEGY=]NAME`, in place of this build's identity")
	flags.BoolVar(&o.fresh, "fresh", false, "run saved trials again")
	flags.StringVar(&o.data, "data", store.DefaultDir, "the folder to store trials and results in")
	flags.StringVar(&o.out, "out", "", "the folder for report.html, results.json and trials.csv (default a new one in --data)")
	flags.BoolVar(&o.json, "json", false, "print JSON, and not tables")
}

func (o *compareOptions) compare(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return fmt.Errorf("unexpected argument %q: a command to compare around goes after --", args[0])
	case len(args) == 0 && cmd.ArgsLenAtDash() == 0:
		return errors.New("there is no command after --")
	case len(o.bugs) == 0:
		return errors.New("--bug is empty; --bug none runs only the correct system")
	}
	simulated := len(args) == 0 && o.target == "sim"
	o.fillDefaults(cmd, simulated)
	if err := o.chooseTarget(cmd, args); err != nil {
		return err
	}
	return o.measure(cmd, simulated)
}

// measure runs the trials on the plan's target, and prints the results.
func (o *compareOptions) measure(cmd *cobra.Command, simulated bool) (err error) {
	if o.plan.Arms, err = experiment.ParseArms(o.strategies); err != nil {
		return err
	}
	if err := o.plan.Validate(); err != nil {
		return err
	}
	if o.plan.Ledger, err = o.ledger(); err != nil {
		return err
	}
	if err := os.MkdirAll(cmp.Or(o.out, o.data), 0o755); err != nil {
		return err
	}
	if foresight := o.plan.Foresight(); foresight != "" {
		cmd.PrintErrln(foresight)
	}
	if !simulated {
		o.plan.Meter = load.Watch(cmd.Context())
	}
	results, err := o.runTrials(cmd)
	if err != nil && cmd.Context().Err() != nil {
		err = errors.New("interrupted; the finished trials are saved, and the same command, without --fresh, resumes")
	}
	if results == nil {
		return err
	}
	return errors.Join(o.print(cmd, results), err)
}

func (o *compareOptions) runTrials(cmd *cobra.Command) (*experiment.Results, error) {
	if o.around != nil {
		private, err := openServer(server.Config{Data: o.data}, cmd.ErrOrStderr())
		if err != nil {
			return nil, err
		}
		defer private.close()
		if err := o.around.Use(cmd.Context(), private.Server, private.store); err != nil {
			return nil, err
		}
	}
	o.plan.Progress = showProgress(cmd.ErrOrStderr())
	return experiment.Compare(cmd.Context(), o.plan)
}

func (o *compareOptions) chooseTarget(cmd *cobra.Command, args []string) (err error) {
	simOnly := []string{"observe", "useless-faults", "noisy-kinds"}
	if len(args) > 0 {
		o.plan.Bugs = []experiment.Bug{experiment.AnyFinding}
		o.around = &experiment.Around{Command: o.command(args...)}
		o.plan.Target = o.around
		return refuseFlags(cmd, "a command", append(simOnly, "target", "bug", "run-length", "states-trials", "states-duration")...)
	}
	if err := refuseFlags(cmd, "a built-in target", "command-timeout"); err != nil {
		return err
	}
	var builtin *experiment.Builtin
	switch o.target {
	case "sim":
		builtin = experiment.Sim(o.sim)
	case "etcd":
		self, err := os.Executable()
		if err != nil {
			return err
		}
		builtin = experiment.Etcd(self)
		if err := refuseFlags(cmd, "etcd", simOnly...); err != nil {
			return err
		}
	default:
		return fmt.Errorf("there is no target %q: choose sim or etcd", o.target)
	}
	o.plan.Target, builtin.RunLength = builtin, o.runLength
	o.plan.Bugs, err = experiment.SelectBugs(builtin.Bugs, o.bugs)
	return err
}

func (o *compareOptions) command(args ...string) wrapped.Command {
	return wrapped.Command{Args: args, LogDir: filepath.Join(o.data, "logs"), Timeout: o.timeout}
}

// refuseFlags keeps a flag from being silently ignored.
func refuseFlags(cmd *cobra.Command, subject string, names ...string) error {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s doesn't apply to %s", names[i], subject)
	}
	return nil
}

func (o *compareOptions) fillDefaults(cmd *cobra.Command, simulated bool) {
	duration, pilots, parallel := realTrialDuration, 1, 1
	if simulated {
		duration, pilots, parallel = time.Hour, simPilotTrials, runtime.GOMAXPROCS(0)
	}
	p := &o.plan
	unlessGiven(cmd, "duration", &p.Hunt.Duration, duration)
	unlessGiven(cmd, "states-trials", &p.States.Trials, p.Hunt.Trials)
	unlessGiven(cmd, "states-duration", &p.States.Duration, p.Hunt.Duration)
	unlessGiven(cmd, "pilot-trials", &p.Pilot.Trials, pilots)
	unlessGiven(cmd, "pilot-duration", &p.Pilot.Duration, min(p.Hunt.Duration, longestPilot))
	unlessGiven(cmd, "command-timeout", &o.timeout, p.Hunt.Duration+time.Hour)
	unlessGiven(cmd, "parallel", &p.Parallel, parallel)
}

func unlessGiven[T any](cmd *cobra.Command, flag string, field *T, value T) {
	if !cmd.Flags().Changed(flag) {
		*field = value
	}
}

func (o *compareOptions) ledger() (ledger *experiment.Ledger, err error) {
	ledger = &experiment.Ledger{Dir: filepath.Join(o.data, "trials"), Pins: map[string]string{}, Fresh: o.fresh}
	for _, pin := range o.pins {
		strategy, name, forOne := strings.Cut(pin, "=")
		compared := slices.ContainsFunc(o.plan.Arms, func(arm experiment.Arm) bool { return arm.Name == strategy })
		switch {
		case !forOne:
			ledger.Build = pin
		case !compared || name == "":
			return nil, fmt.Errorf("--pin %s: write NAME, or STRATEGY=NAME with one of --strategies", pin)
		default:
			ledger.Pins[strategy] = name
		}
	}
	if ledger.Build == "" {
		if ledger.Build, err = experiment.BuildID(); err != nil {
			return nil, fmt.Errorf("identifying this build (--pin names it instead): %w", err)
		}
	}
	return ledger, nil
}

func (o *compareOptions) print(cmd *cobra.Command, results *experiment.Results) error {
	write := present.Text
	if o.json {
		write = present.JSON
		for _, alarm := range present.Alarms(results) {
			cmd.PrintErrln(alarm)
		}
	}
	printErr := write(cmd.OutOrStdout(), results)
	report, err := present.Save(cmp.Or(o.out, newComparisonDir(o.data)), results)
	if err == nil {
		cmd.PrintErrf("The report is %s, with results.json and trials.csv beside it.\n", report)
	}
	return errors.Join(printErr, err)
}

func newComparisonDir(data string) string {
	return filepath.Join(data, "comparisons", store.NewRunID())
}
