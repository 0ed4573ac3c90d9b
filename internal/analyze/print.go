package analyze

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"qnemesis/internal/finding"
	"qnemesis/internal/terminal"
)

// shortestRated is the least time over which a rate means something.
const shortestRated = time.Second

// Print writes the result for people.
func (r Result) Print(w io.Writer) error {
	var out strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&out, "%-8s %s\n", label, terminal.OneLine(fmt.Sprintf(format, args...)))
	}
	types := r.ByType
	line("run", "%s, from %s", r.Run, r.Analysis.History)
	line("verdict", "%s (:valid? %v)", r.Verdict, r.Valid)
	line("ops", "%d: %d invoke, %d ok, %d fail, %d info; %d are the nemesis's", r.Ops, types.Invoke, types.OK, types.Fail, types.Info, r.NemesisOps)
	line("nodes", "%s; concurrency %d", strings.Join(r.Nodes, " "), r.Analysis.Concurrency)
	faults := fmt.Sprint(r.Faults)
	if r.Analysis.Timed && r.Duration >= shortestRated {
		faults += fmt.Sprintf(" in %s (%.1f a minute)", r.span(r.Duration), r.FaultsPerMinute)
	}
	if r.Ineffective > 0 {
		faults += fmt.Sprintf(", and %d that did nothing", r.Ineffective)
	}
	line("faults", "%s", faults)
	if len(r.Analysis.Logs) > 0 {
		line("states", "%d, from %d kinds of op and log line, in %d lines", r.States, r.EventKinds, r.Events)
	} else {
		line("states", "%d, from %d kinds of op, with no node logs", r.States, r.EventKinds)
	}
	for _, f := range r.Findings {
		out.WriteString(finding.Text(f))
	}
	for _, warning := range r.Warnings {
		line("warning", "%s", warning)
	}
	if r.Ops > 0 {
		r.printEffects(&out)
		r.printNovelty(&out)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// span is a length of the run: in ops, if the history has no times.
func (r Result) span(d time.Duration) string {
	switch {
	case !r.Analysis.Timed:
		return fmt.Sprintf("%d ops", d/UntimedGap)
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func (r Result) printEffects(out *strings.Builder) {
	out.WriteString("\nWhat the faults did, with the client ops while each was in force:\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  fault\tlanded\tdidn't\tin force\tok\tfail\tinfo\tok a second\tnew states")
	row := func(name, counts string, e Effect) {
		rate := "-"
		if r.Analysis.Timed && e.Time >= shortestRated {
			rate = fmt.Sprintf("%.1f", float64(e.Clients.OK)/e.Time.Seconds())
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%d\t%d\t%d\t%s\t%d\n", name, counts, r.span(e.Time), e.Clients.OK, e.Clients.Fail, e.Clients.Info, rate, e.NewStates)
	}
	for _, e := range r.Analysis.Effects {
		row(terminal.OneLine(e.F), fmt.Sprint(e.Count, "\t", e.Failed), e)
	}
	row("(none)", "\t", r.Analysis.Calm)
	_ = table.Flush() // a Builder can't fail
}

func (r Result) printNovelty(out *strings.Builder) {
	n := r.Analysis.Novelty
	if r.States == 0 {
		return
	}
	q := n.ByQuarter
	fmt.Fprintf(out, "\nNew states in each quarter of the run: %d, %d, %d, %d. Half had come after %s, and the last after %s.\n",
		q[0], q[1], q[2], q[3], r.span(n.Half), r.span(n.Last))
	if q[3] > 0 || 4*n.TimeAfter < n.Last+n.TimeAfter {
		out.WriteString("They were still coming in the last quarter, so a longer run may find more.\n")
	} else {
		fmt.Fprintf(out, "Then they stopped: the remaining %s, with %d of the faults, found nothing new.\n", r.span(n.TimeAfter), n.FaultsAfter)
	}
}
