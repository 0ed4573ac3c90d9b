package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"qnemesis/internal/target/etcd"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

func withSubcommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, withSubcommands(child)...)
	}
	return all
}

// explainMisuse adds the right use to cobra's complaints, such as "accepts 1 arg(s)".
func explainMisuse(cmd *cobra.Command) {
	explain := func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nusage: %s\n%s --help has examples", err, cmd.UseLine(), cmd.CommandPath())
	}
	cmd.SetFlagErrorFunc(explain)
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return explain(cmd, err)
			}
			return nil
		}
	}
}

// flagValues are what shells offer for a flag, in whichever command has it.
func flagValues() map[string][]string {
	values := map[string][]string{
		"target":    {"sim", "etcd"},
		"observe":   {string(sim.Functions), string(sim.Logs), string(sim.None)},
		"bug":       {sim.NoBug, cobra.CompletionWithDesc(etcd.StaleReads, "with --target etcd")},
		"log-level": {"debug", "info", "warning", "error"},
	}
	for _, bug := range sim.Bugs() {
		values["bug"] = append(values["bug"], cobra.CompletionWithDesc(bug.Name, bug.Summary))
	}
	for _, strategy := range nemesis.Strategies() {
		values["strategy"] = append(values["strategy"], string(strategy))
	}
	values["strategies"] = values["strategy"]
	return values
}

func completeFlags(cmd *cobra.Command) {
	for name, values := range flagValues() {
		// It fails only where the command has no such flag.
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
}
