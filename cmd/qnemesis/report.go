package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"qnemesis/internal/report"
	"qnemesis/internal/store"
)

type reportOptions struct {
	data, output              string
	shiViz, bugReport, asJSON bool
}

func reportCommand() *cobra.Command {
	var options reportOptions
	cmd := &cobra.Command{
		Use:   "report [RUN|CAMPAIGN|FINDING]",
		Short: "Write a run, campaign or finding as one HTML file",
		Long: `Write a run, campaign or finding as one HTML file, and print the file's path.

The default is the latest run. A campaign is NAME/STRATEGY, or NAME for all of
its strategies. The store may be in use by a server.`,
		Example: `  qnemesis report
  qnemesis report "etcd register/adaptive" -o campaign.html
  qnemesis report 20260101-120000-abcdef.1 --bug-report -o -`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return options.write(cmd, cmp.Or(args...)) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.data, "data", store.DefaultDir, "the folder that runs are stored in")
	flags.StringVarP(&options.output, "output", "o", "", "the file to write, or - for standard output (default: report-NAME.html)")
	flags.BoolVar(&options.shiViz, "shiviz", false, "write the traces as a log for ShiViz instead")
	flags.BoolVar(&options.bugReport, "bug-report", false, "write a finding as Markdown instead, to paste upstream")
	flags.BoolVar(&options.asJSON, "json", false, "print the path as JSON")
	cmd.MarkFlagsMutuallyExclusive("shiviz", "bug-report")
	return cmd
}

func (o reportOptions) write(cmd *cobra.Command, name string) error {
	if o.asJSON && o.output == "-" {
		return errors.New("--json and --output - both need standard output")
	}
	db, err := store.OpenExisting(o.data)
	if err != nil {
		return err
	}
	defer db.Close()
	subject, err := report.Find(db, name)
	if err != nil {
		return err
	}
	subject.OnDamage = func(damage string) { cmd.PrintErrln("warning:", damage) }
	write, extension := report.Writer(report.Write), ".html"
	if o.shiViz {
		write, extension = report.WriteShiViz, ".shiviz.log"
	} else if o.bugReport {
		write, extension = report.WriteBugReport, ".md"
	}
	if o.output == "-" {
		return write(cmd.OutOrStdout(), db, subject)
	}
	path := cmp.Or(o.output, fmt.Sprintf("report-%.50s%s", store.FileName(subject.Name), extension))
	if err := write.ToFile(path, db, subject); err != nil {
		return err
	}
	if o.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]string{"report": path})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
	return err
}
