// Package present writes a comparison's results as text, JSON, CSV and one
// self-contained HTML file. It only formats: every figure is the analysis's own.
package present

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"qnemesis/internal/experiment"
)

// table is what the terminal and the page both show.
type table struct {
	Title  string
	Header []string
	Rows   [][]string
}

func tables(r *experiment.Results) []table {
	var all []table
	if baseline := r.Strategies[r.Baseline]; len(baseline.Bugs) > 0 {
		all = append(all, findsTable(r, "each bug", "bug", func(a *experiment.ArmResult) []experiment.Finds { return a.Bugs }))
		if len(baseline.Bugs) > 1 {
			all = append(all, groupsTable(r))
		}
	}
	return append(all, measuresTable(r))
}

func groupsTable(r *experiment.Results) table {
	return findsTable(r, "sets of bugs", "bugs", func(a *experiment.ArmResult) []experiment.Finds { return a.Groups })
}

var contrastHeader = []string{"95% interval", "p", "A12", "verdict"}

func findsTable(r *experiment.Results, what, subject string, of func(*experiment.ArmResult) []experiment.Finds) table {
	title := fmt.Sprintf("Time to find %s: geometric mean of %s; a miss counts as %s", what, trials(r.Trials), experiment.FormatSeconds(r.Duration.Seconds()))
	t := table{Title: title, Header: slices.Concat([]string{subject, "strategy", "found", "time", "faults/min", "speed-up"}, contrastHeader)}
	for i := range of(r.Strategies[r.Baseline]) {
		for n, arm := range r.Arms() {
			finds := of(arm)[i]
			found := fmt.Sprintf("%d/%d", finds.Found, finds.Trials)
			if finds.Bugs > 1 {
				found += fmt.Sprintf(", %d/%d bugs", finds.BugsFound, finds.Bugs)
			}
			cells := []string{heading(finds.Name, n), arm.Name, found, experiment.FormatSeconds(finds.Value), fmt.Sprintf("%.1f", finds.FaultsPerMinute)}
			if finds.Value == 0 {
				cells[3] = "lost"
			}
			t.Rows = append(t.Rows, append(cells, contrast(finds.Measure, n, "sooner", "SLOWER")...))
		}
	}
	return t
}

func measuresTable(r *experiment.Results) table {
	t := table{Title: "Fault rate", Header: slices.Concat([]string{"measure", "strategy", "mean", "ratio"}, contrastHeader)}
	add := func(name string, of func(*experiment.ArmResult) *experiment.Measure) {
		for n, arm := range r.Arms() {
			if of(arm) == nil {
				t.Rows = append(t.Rows, []string{heading(name, n), arm.Name, "lost", "", "", "", "", "not measurable"})
				continue
			}
			cells := []string{heading(name, n), arm.Name, fmt.Sprintf("%.1f", of(arm).Value)}
			t.Rows = append(t.Rows, append(cells, contrast(*of(arm), n, "more", "fewer")...))
		}
	}
	if index := r.Index; index != nil {
		t.Title = fmt.Sprintf("Coverage in %s of %s (%d states in all, ε = %.2f), and fault rate",
			trials(index.Trials), experiment.FormatSeconds(index.Duration.Seconds()), index.States, index.Epsilon)
		add("states", func(a *experiment.ArmResult) *experiment.Measure { return a.States })
		add("(event, fault) pairs", func(a *experiment.ArmResult) *experiment.Measure { return a.Pairs })
	}
	add("faults a minute", func(a *experiment.ArmResult) *experiment.Measure { return &a.FaultsPerMinute })
	return t
}

func trials(n int) string { return english.Plural(n, "trial", "") }

// heading names a block of rows in its first.
func heading(name string, position int) string {
	if position > 0 {
		return ""
	}
	return name
}

func contrast(m experiment.Measure, position int, above, below string) []string {
	switch {
	case position == 0:
		return []string{"", "", "", "", "baseline"}
	case m.Ratio == nil:
		return []string{"", "", "", "", "not measurable"}
	}
	verdict := "not significant"
	if m.Significant && m.Ratio.Value > 1 {
		verdict = above
	} else if m.Significant {
		verdict = below
	}
	return []string{
		fmt.Sprintf("%.2f×", m.Ratio.Value), fmt.Sprintf("%.2f–%.2f", m.Ratio.Low, m.Ratio.High),
		experiment.FormatP(m.Test.P), fmt.Sprintf("%.2f", m.Test.A12), verdict,
	}
}

// terms says what was compared.
func terms(r *experiment.Results) string {
	text := fmt.Sprintf("On %s, with seed %d. The baseline is %s.", r.Target, r.Seed, r.Baseline)
	if r.FaultRate > 0 {
		text += fmt.Sprintf(" The matched strategies were set to %g faults a minute.", r.FaultRate)
	}
	return text
}

// Alarms describes each finding on the correct system.
func Alarms(r *experiment.Results) (alarms []string) {
	for _, t := range r.FalseAlarms {
		alarms = append(alarms, fmt.Sprintf("FALSE ALARM: %s had a finding on the correct system (%s trial %d, seed %d, at %s): %s",
			t.Strategy, t.Purpose, t.Trial, t.Seed, experiment.FormatSeconds(t.Seconds), t.Finding))
	}
	if alarms != nil {
		alarms = append(alarms, "Until that is explained, don't trust the finds in this comparison.")
	}
	return alarms
}
