package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"qnemesis/internal/store"
)

type pruneOptions struct {
	store.Pruning
	data      string
	olderThan time.Duration
	asJSON    bool
}

func pruneCommand() *cobra.Command {
	var options pruneOptions
	cmd := &cobra.Command{
		Use:   "prune [CAMPAIGN]",
		Short: "Remove finished runs, and give their space back",
		Long: `Remove finished runs, and give their space back. With no flag, that is all that have no finding.

What campaigns have learned stays. A campaign is NAME/STRATEGY, or NAME for all
of its strategies. The store may be in use by a server.`,
		Example: `  qnemesis prune --older-than 720h --dry-run
  qnemesis prune --keep 100
  qnemesis prune "etcd register" --findings`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Campaign = cmp.Or(args...); len(args) > 0 && options.Campaign == "" {
				return errors.New("the campaign's name is empty: leave it out to prune every campaign")
			}
			return options.prune(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.data, "data", store.DefaultDir, "the folder that runs are stored in")
	flags.DurationVar(&options.olderThan, "older-than", 0, "remove only runs that finished longer ago than this, such as 720h")
	flags.IntVar(&options.Keep, "keep", 0, "keep this many of each campaign's latest finished runs")
	flags.BoolVar(&options.Findings, "findings", false, "remove runs with findings too, and damaged ones")
	flags.BoolVar(&options.DryRun, "dry-run", false, "say what would go, and remove nothing")
	flags.BoolVar(&options.asJSON, "json", false, "print the result as JSON, with the ids of the runs")
	return cmd
}

func (o pruneOptions) prune(cmd *cobra.Command) (err error) {
	if o.olderThan < 0 || o.Keep < 0 {
		return errors.New("--older-than and --keep can't be negative")
	}
	if o.olderThan > 0 {
		o.Before = time.Now().Add(-o.olderThan)
	}
	db, err := store.OpenExisting(o.data)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	pruned, err := db.Prune(cmd.Context(), o.Pruning)
	if err != nil {
		return err
	}
	if pruned.Warning != "" {
		cmd.PrintErrln("warning:", pruned.Warning)
	}
	if o.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(pruned)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), o.describe(pruned))
	return err
}

func (o pruneOptions) describe(p store.Pruned) string {
	var text strings.Builder
	if o.DryRun {
		fmt.Fprintf(&text, "runs that would be removed: %d\n", len(p.Removed))
	} else {
		fmt.Fprintf(&text, "runs removed: %d\nstore: %.1f MB, from %.1f MB\n", len(p.Removed), float64(p.BytesAfter)/1e6, float64(p.BytesBefore)/1e6)
	}
	kept := func(runs int, why string) {
		if runs > 0 {
			fmt.Fprintf(&text, "kept %d %s\n", runs, why)
		}
	}
	kept(p.Open, "still open")
	kept(p.Recent, "for --keep or --older-than")
	kept(p.Findings, "with findings; --findings removes them")
	kept(p.Damaged, "damaged; --findings removes them")
	kept(p.Journalled, "until the server's next checkpoint, which holds what was learned from them")
	return text.String()
}
