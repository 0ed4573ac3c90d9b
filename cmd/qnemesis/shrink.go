package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"qnemesis/internal/repro"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

const defaultReplays = 10

func shrinkCommand() *cobra.Command {
	var stage *repro.Stage
	var search repro.Search
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "shrink FINDING|FILE [-- COMMAND]",
		Short: "Find the fewest faults that give the same finding",
		Long: `Find the fewest faults that give a finding with the same signature, save them as a
schedule for replay, and say how many fresh replays of it fail.

A finding from Jepsen needs its command. Give the test's time limit as ` + repro.SecondsMark + `,
so that short schedules get short runs.`,
		Example: `  qnemesis shrink 20260101-120000-abcdef.1 -o bug.edn
  qnemesis shrink 20260101-120000-abcdef.1 -- lein run test --time-limit ` + repro.SecondsMark,
		RunE: func(cmd *cobra.Command, args []string) error {
			if search.Budget < 0 || search.Budget == 0 && cmd.Flags().Changed("budget") || search.Replays <= 0 || search.Workers <= 0 {
				return errors.New("--budget, --replays and --workers must be positive")
			}
			defer stage.Close()
			search.Progress = cmd.ErrOrStderr()
			outcome, err := stage.Shrink(cmd.Context(), args[0], search)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), outcome)
			}
			return tellShrunk(cmd.OutOrStdout(), outcome)
		},
	}
	stage = newStage(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&search.Budget, "budget", 0, "how long to search, before the fresh replays (default 1m on sim, otherwise 30m)")
	flags.IntVar(&search.Workers, "workers", 1, "replays of a command at once; they must not share nodes")
	flags.IntVar(&search.Replays, "replays", defaultReplays, "how many fresh replays to end with")
	flags.StringVarP(&search.Output, "output", "o", "", "the file to save the schedule in (default: DATA/schedules/FINDING.edn)")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func tellShrunk(out io.Writer, o repro.Shrunk) error {
	const longestShown = 40
	var text strings.Builder
	if len(o.Schedule.Ops) <= longestShown {
		fmt.Fprintln(&text, o.Schedule)
	}
	fmt.Fprintf(&text, "From %s to %d, in %s. The schedule is %s\n", english.Plural(o.FaultsBefore, "fault", ""), o.FaultsAfter, english.Plural(o.Trials, "trial", ""), o.File)
	if o.Original != nil && o.Original.Replays > 0 {
		fmt.Fprintf(&text, "The whole schedule had failed in %d of %s.\n", o.Original.Reproduced, english.Plural(o.Original.Replays, "replay", ""))
	}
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
