package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"qnemesis/internal/finding"
	"qnemesis/internal/repro"

	"github.com/spf13/cobra"
)

type replayOptions struct {
	stage       *repro.Stage
	bug         string
	seed        int64
	print, json bool
}

func replayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay FINDING|FILE [-- COMMAND]",
		Short: "Run a finding's faults and triggers again",
		Long: `Run the faults and triggers of a finding, or of a schedule's file, again: on the
built-in target that it came from, or around a Jepsen command that uses the adapter.
In the command, ` + repro.SecondsMark + ` stands for the schedule's length.

The exit status is 1 if there was a finding, and 2 if the replay was inconclusive.`,
		Example: `  qnemesis replay 20260101-120000-abcdef.1
  qnemesis replay 20260101-120000-abcdef.1 --print > bug.edn
  qnemesis replay bug.edn -- lein run test --time-limit ` + repro.SecondsMark,
		RunE: func(cmd *cobra.Command, args []string) error { return o.execute(cmd, args[0]) },
	}
	o.stage = newStage(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.print, "print", false, "print the schedule as EDN, and run nothing")
	flags.StringVar(&o.bug, "bug", "", "built-in targets: another bug to switch on; none is the correct system")
	flags.Int64Var(&o.seed, "seed", 0, "built-in targets: another seed")
	flags.BoolVar(&o.json, "json", false, "print the result as JSON")
	cmd.MarkFlagsMutuallyExclusive("print", "json")
	return cmd
}

func (o replayOptions) execute(cmd *cobra.Command, name string) error {
	script, err := o.schedule(cmd, name)
	if err != nil {
		return err
	}
	if o.print {
		_, err := io.WriteString(cmd.OutOrStdout(), script.String())
		return err
	}
	defer o.stage.Close()
	result, err := o.stage.Play(cmd.Context(), script)
	if err == nil {
		err = o.tell(cmd.OutOrStdout(), script, result)
	}
	switch {
	case err != nil:
		return err
	case len(result.Findings) > 0:
		return exitFinding
	case result.Verdict != "pass":
		return errors.New("the replay was inconclusive")
	}
	return nil
}

func (o replayOptions) schedule(cmd *cobra.Command, name string) (repro.Schedule, error) {
	script, err := repro.Find(o.stage.Data, name)
	if err != nil {
		return script, err
	}
	if len(o.stage.Command) > 0 || script.Target.IsZero() {
		return script, refuseFlags(cmd, "a Jepsen test", "bug", "seed")
	}
	if o.bug != "" {
		script = script.WithSetting("bug", o.bug)
	}
	if cmd.Flags().Changed("seed") {
		script.Seed = o.seed
	}
	return script, refuseFlags(cmd, "a built-in target", "command-timeout", "in")
}

func (o replayOptions) tell(out io.Writer, script repro.Schedule, r repro.Performance) error {
	if o.json {
		return printJSON(out, r)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "run      %s\nverdict  %s, after %v\nfaults   %d\n", r.Run, r.Verdict, r.Duration.Round(time.Second), r.Faults)
	if r.Store != "" {
		fmt.Fprintf(&text, "store    %s\n", r.Store)
	}
	for _, warning := range append(r.Departures, r.Warnings...) {
		fmt.Fprintf(&text, "warning  %s\n", warning)
	}
	for _, f := range r.Findings {
		text.WriteString(finding.Text(f))
	}
	if r.Reproduced && script.Signature != "" {
		fmt.Fprintf(&text, "The finding came back: %s\n", script.Signature)
	} else if script.Signature != "" {
		fmt.Fprintf(&text, "The finding did not come back: %s\n", script.Signature)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func printJSON[Document any](out io.Writer, document Document) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
