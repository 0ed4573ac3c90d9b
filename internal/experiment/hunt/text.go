package hunt

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"

	"qnemesis/internal/finding"
)

// mostErrors bounds the sorts of error in the text. The JSON has them all.
const mostErrors = 10

func seconds(d time.Duration) time.Duration { return d.Round(time.Second) }

func plural(n int, noun string) string { return english.Plural(n, noun, "") }

// WriteText writes the summary for a terminal.
func (s *Summary) WriteText(w io.Writer) error {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-12s%s\n", label, fmt.Sprintf(format, args...))
	}
	line("campaign", "%s", s.Campaign)
	line("runs", "%d: %d passed, %d failed, %d inconclusive; besides %s and %d interrupted", s.Runs,
		s.Verdicts[finding.Pass], s.Verdicts[finding.Fail], s.Verdicts[finding.Inconclusive], plural(s.Errors, "error"), s.Interrupted)
	line("test time", "%v, with %s", seconds(s.TestTime), plural(int(s.Faults), "fault"))
	line("wall time", "%v on %s; test time is %.2f× that", seconds(s.WallTime), plural(s.Workers, "worker"), s.TestTime.Seconds()/s.WallTime.Seconds())
	line("cpu", "%s", s.CPU.inWords())
	line("novelty", "%s", s.noveltyInWords())
	line("reached", "%s", s.Reach.inWords())
	if len(s.Findings) == 0 {
		line("findings", "none")
	}
	for _, f := range s.Findings {
		text.WriteString("\n")
		line("finding", "%s: %s", f.ID, f.Explanation)
		line("  signature", "%s", f.Signature)
		line("  seen", "in %s, first after %v", plural(f.Count, "run"), seconds(f.First))
		if len(f.Variants) > 0 {
			line("  with", "%s", strings.Join(f.Variants, "; "))
		}
		for _, store := range f.Stores {
			line("  store", "%s", store)
		}
		if f.Report != "" {
			line("  report", "%s", f.Report)
			line("  schedule", "in the server's folder: qnemesis replay %s --print > %[1]s.edn", f.ID)
		}
		line("  reproduce", "%s", f.Reproduce)
	}
	for _, group := range s.ErrorGroups[:min(len(s.ErrorGroups), mostErrors)] {
		text.WriteString("\n")
		line("error", "%s: %s", plural(group.Count, "time"), group.Message)
		line("  log", "%s", group.Log)
	}
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if len(s.Variants) > 0 {
		fmt.Fprintln(out, "\nvariant\truns\terrors\ttime\tnew states")
	}
	for _, v := range s.Variants {
		fmt.Fprintf(out, "%s\t%d\t%d\t%v\t%d\n", v.Name, v.Runs, v.Errors, seconds(v.Time), v.NewStates)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if len(s.Warnings) > 0 {
		text.WriteString("\n")
	}
	for _, warning := range s.Warnings {
		line("warning", "%s", warning)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (c *CPU) inWords() string {
	if c == nil {
		return "not measured"
	}
	words := fmt.Sprintf("%.0f%% of the machine's %s", 100*c.Busy, plural(c.Cores, "core"))
	if c.Bears > 0 && !c.Overloaded {
		words += ", which would bear about " + plural(c.Bears, "worker")
	}
	return words
}

func (s *Summary) noveltyInWords() string {
	n, states := s.Novelty, plural(s.NewStates, "new state")
	if n == nil {
		return states + ", which is too little to tell a trend from"
	}
	verdict := "Little that was new turned up by the end: try other workloads or faults"
	if n.Continuing {
		verdict = "New behaviour was still turning up"
	}
	return fmt.Sprintf("%s: %d in the first quarter of the test time, %d in the last. %s", states, n.First, n.Last, verdict)
}
