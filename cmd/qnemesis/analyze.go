package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/analyze"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
)

type analyzeOptions struct {
	analyze.Options
	data, output, began string
	asJSON              bool
}

func analyzeCommand() *cobra.Command {
	var o analyzeOptions
	cmd := &cobra.Command{
		Use:   "analyze PATH",
		Short: "Say what the faults did in a saved history or Jepsen store folder",
		Long: `Measure a saved history as a run, store it, and say what its faults did and
when new states stopped coming.

PATH is a store folder, or a history.edn, history.txt, jepsen.log or JSON history,
gzipped or not, or - for standard input. A folder's node logs and verdict are read
too. No checker is run. The exit status is 0 whatever the verdict, and 2 for a broken
file or a log with no ops.`,
		Example: `  qnemesis analyze store/latest
  qnemesis analyze history.edn.gz --results results.edn -o report.html
  qnemesis analyze - --json < jepsen.log`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.execute(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Results, "results", "", "the checker's results.edn (default: the folder's)")
	flags.StringSliceVar(&o.Nodes, "nodes", nil, "the test's nodes, in its order (default: from jepsen.log, the folders and the faults)")
	flags.IntVar(&o.Concurrency, "concurrency", 0, "the test's client threads (default: from jepsen.log or the process numbers)")
	flags.StringSliceVar(&o.Healing, "healing", nil, "the :f of each custom op that heals")
	flags.StringSliceVar(&o.Idle, "idle", nil, "the :f of each custom op that only looks")
	flags.StringSliceVar(&o.OneShot, "one-shot", nil, "the :f of each custom fault that leaves nothing to heal")
	flags.StringSliceVar(&o.Ineffective, "ineffective", nil, "the test's own completions for a fault that did nothing")
	flags.StringVar(&o.began, "began", "", "when the history's time 0 was by the logs' clock, such as 2026-01-02T15:04:05.2Z")
	flags.StringVar(&o.data, "data", store.DefaultDir, "the folder to store the run in")
	flags.StringVarP(&o.output, "output", "o", "", "also write the run's HTML report to this file")
	flags.BoolVar(&o.asJSON, "json", false, "print the run document as JSON")
	return cmd
}

func (o analyzeOptions) execute(cmd *cobra.Command, path string) (err error) {
	if o.began != "" {
		if o.Began, err = time.Parse(time.RFC3339, o.began); err != nil {
			return fmt.Errorf("--began %q is not a time such as 2026-01-02T15:04:05.2Z", o.began)
		}
	}
	for _, names := range [][]string{o.Healing, o.Idle, o.OneShot, o.Ineffective} {
		for i, name := range names {
			names[i] = strings.TrimPrefix(name, ":")
		}
	}
	o.Path, o.Stdin, o.Run = path, cmd.InOrStdin(), store.NewRunID()
	result, err := analyze.Analyze(cmd.Context(), o.Options)
	if err != nil {
		return err
	}
	// The result is worth having even if it can't be stored.
	return errors.Join(o.print(cmd, result), o.save(result))
}

func (o analyzeOptions) print(cmd *cobra.Command, result analyze.Result) error {
	if !o.asJSON {
		return result.Print(cmd.OutOrStdout())
	}
	for _, warning := range result.Warnings {
		cmd.PrintErrln("warning:", warning)
	}
	return printJSON(cmd.OutOrStdout(), result)
}

func (o analyzeOptions) save(result analyze.Result) error {
	db, err := store.Open(o.data)
	if err != nil {
		return err
	}
	err = db.Save(store.Update{Run: result.Run, Setup: &result.Setup, Document: &result.Document, Records: result.Records, Finished: true})
	if err == nil && o.output != "" {
		err = report.Save(o.output, db, result.Run)
	}
	return errors.Join(err, db.Close())
}
