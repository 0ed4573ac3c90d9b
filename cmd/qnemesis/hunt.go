package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/client"
	"qnemesis/internal/experiment/hunt"
	"qnemesis/internal/experiment/load"
	"qnemesis/internal/experiment/wrapped"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

type huntOptions struct {
	hunt.Plan
	vary        []string
	target, bug string
	json        bool
}

func huntCommand() *cobra.Command {
	var o huntOptions
	cmd := &cobra.Command{
		Use:   "hunt [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a test over and over, several at once, as one campaign",
		Long: `Run a Jepsen command that uses the adapter over and over, several at once, as one
campaign. The hunt carries on past findings and errors, and groups them. However it is
stopped, it leaves no test running, and the same command resumes it.

Workers must not share nodes: give each a lab, or tell them apart by ` + wrapped.WorkerMark + `.
With --target, what follows -- is flags of "qnemesis run".

The exit status is 1 after a finding, and 2 if the hunt was cut short.`,
		Example: `  qnemesis hunt --workers 4 --duration 8h -- jepsen-tests/run etcd --time-limit 120
  qnemesis hunt --vary w=register,set -- lein run test --workload {w} --time-limit 60
  qnemesis hunt --target sim --bug unconfirmed-read --workers 2 --duration 1m`,
		RunE: o.hunt,
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Workers, "workers", 1, "how many tests run at once")
	flags.DurationVar(&o.Duration, "duration", time.Hour, "start no run after this much wall time; 0 is no limit")
	flags.IntVar(&o.Runs, "runs", 0, "start no more runs than this; 0 is no limit")
	flags.StringArrayVar(&o.vary, "vary", nil, "`NAME=a,b,c` fills {NAME} in the command (repeatable)")
	flags.StringVar(&o.target, "target", "", "hunt on a built-in target: sim or etcd")
	flags.StringVar(&o.bug, "bug", "", "the built-in target's bug to switch on")
	flags.StringVar((*string)(&o.Strategy), "strategy", string(nemesis.Adaptive), fmt.Sprint("one of ", nemesis.Strategies()))
	flags.Float64Var(&o.FaultRate, "fault-rate", 0, "the faults per minute that random and jepsen-matched keep to")
	flags.Int64Var(&o.Seed, "seed", 0, "the seed that every run's own is derived from (default a random one)")
	flags.StringVar(&o.Campaign, "campaign", "", "the campaign's name (default one made from the command and its folder)")
	flags.StringVar(&o.Remote, "server", "", "the address of a running server to use instead of a private one")
	flags.DurationVar(&o.Timeout, "command-timeout", 0, "end a run that takes longer; 0 is never (default 30m, then five times the longest run and at least 10m)")
	flags.IntVar(&o.Keep, "keep", 3, "how many stores to keep for each signature, and for each sort of error")
	flags.BoolVar(&o.DropPasses, "drop-passes", false, "remove the stores of runs that passed")
	flags.BoolVar(&o.Fresh, "fresh", false, "count from nothing, and don't resume an unfinished hunt")
	flags.StringVar(&o.Data, "data", store.DefaultDir, "the folder to store runs, logs and the hunt's tally in")
	flags.BoolVar(&o.json, "json", false, "print the summary as JSON")
	return cmd
}

func (o *huntOptions) hunt(cmd *cobra.Command, args []string) error {
	if err := o.complete(cmd, args); err != nil {
		return err
	}
	disconnect, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer disconnect()
	o.Meter, o.Progress, o.LogDir = load.Watch(cmd.Context()), cmd.ErrOrStderr(), filepath.Join(o.Data, "logs")
	summary, err := hunt.Run(cmd.Context(), o.Plan)
	if summary == nil {
		return err
	}
	if o.json {
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), summary))
	} else {
		err = errors.Join(err, summary.WriteText(cmd.OutOrStdout()))
	}
	if err == nil && len(summary.Findings) > 0 {
		return exitFinding
	}
	return err
}

// complete makes the plan, and checks it before anything is stored.
func (o *huntOptions) complete(cmd *cobra.Command, args []string) (err error) {
	switch {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return fmt.Errorf("unexpected argument %q: the command goes after --", args[0])
	case len(args) == 0 && o.target == "":
		return errors.New("give a command after --, or --target sim or etcd")
	case o.Timeout < 0:
		return errors.New("--command-timeout can't be negative")
	}
	unlessGiven(cmd, "command-timeout", &o.Timeout, hunt.Automatic)
	unlessGiven(cmd, "seed", &o.Seed, rand.Int64())
	for _, text := range o.vary {
		variable, err := hunt.ParseVariable(text)
		if err != nil {
			return err
		}
		o.Vary = append(o.Vary, variable)
	}
	if o.Args = args; o.target == "" {
		err = refuseFlags(cmd, "a command", "bug")
	} else {
		err = o.useBuiltIn(args)
	}
	if err != nil {
		return err
	}
	return o.Validate()
}

// useBuiltIn makes the command our own run, which then gets the same care as any other.
func (o *huntOptions) useBuiltIn(runFlags []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	flags := []string{"--target", o.target, "--keep-going"}
	if o.bug != "" {
		flags = append(flags, "--bug", o.bug)
	}
	flags = append(flags, runFlags...)
	variants, err := hunt.Commands(flags, o.Vary)
	if err != nil {
		return err
	}
	for _, variant := range variants {
		if err := checkRunFlags(variant); err != nil {
			return fmt.Errorf("with --target, qnemesis run is the command: %w", err)
		}
	}
	o.BuiltIn, o.Virtual = true, o.target == "sim"
	o.Args = slices.Concat([]string{self, "run"}, flags, []string{
		"--server", wrapped.URLMark, "--campaign", wrapped.CampaignMark, "--seed", wrapped.SeedMark,
		"--strategy", string(o.Strategy), "--fault-rate", fmt.Sprint(o.FaultRate), "--data", o.Data,
	})
	return nil
}

func checkRunFlags(flags []string) error {
	var run runOptions
	cmd := run.command()
	if err := cmd.ParseFlags(flags); err != nil {
		return err
	}
	if err := cmd.ValidateArgs(cmd.Flags().Args()); err != nil {
		return err
	}
	if err := refuseFlags(cmd, "a hunt's runs; give it before --", "server", "campaign", "seed", "strategy", "fault-rate", "data"); err != nil {
		return err
	}
	_, err := run.test(cmd)
	return err
}

func (o *huntOptions) connect(cmd *cobra.Command) (disconnect func(), err error) {
	if o.Remote == "" {
		private, err := openServer(server.Config{Data: o.Data}, cmd.ErrOrStderr())
		if errors.Is(err, store.ErrClaimed) {
			return nil, fmt.Errorf("%w, or hunt on it with --server ADDRESS", err)
		} else if err != nil {
			return nil, err
		}
		o.Server = private.Server
		return private.close, nil
	}
	if o.Server, err = wrapped.Connect(o.Remote, environmentToken()); err != nil {
		return nil, err
	}
	o.Remote = o.Server.URL
	// A pod may well start before its server.
	if err := o.Server.Client.Health(cmd.Context()); client.Retryable(err) {
		cmd.PrintErrf("Waiting up to %v for the server: %v\n", client.Patience, err)
	}
	return o.Server.Client.Close, o.Server.Await(cmd.Context())
}
