package experiment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"qnemesis/internal/experiment/stats"
)

const (
	// rateTolerance is the factor within which two fault rates count as matched.
	rateTolerance = 1.1
	// fewestTrials is the least at which the rank test can reach significance.
	fewestTrials = 4
	// saturation is the share of windows that, being new states, leaves little room to tell strategies apart.
	saturation = 0.75
	// maxRunWarnings bounds how many of the runs' own warnings are repeated.
	maxRunWarnings = 5
)

// FormatSeconds writes a time in the unit that suits it.
func FormatSeconds(seconds float64) string {
	switch {
	case seconds < 60:
		return fmt.Sprintf("%.3gs", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%.3gm", seconds/60)
	case seconds < 100*3600:
		return fmt.Sprintf("%.3gh", seconds/3600)
	}
	return fmt.Sprintf("%.0fh", seconds/3600)
}

// FormatP writes a p-value.
func FormatP(p float64) string {
	if p < 0.001 {
		return "<0.001"
	}
	return fmt.Sprintf("%.3f", p)
}

func (r *Results) conclude() []string {
	sentences := []string{}
	arms := r.Arms()
	for _, arm := range arms[1:] {
		if arm.empty() || arms[0].empty() {
			sentences = append(sentences, fmt.Sprintf("%s and %s can't be compared, since one lost all of its trials.", arm.Name, r.Baseline))
			continue
		}
		sentences = append(sentences, findsInWords(arm, arms[0]), powerInWords(arm, arms[0]), bugsInWords(arm),
			countInWords("states", arm.States, arm.Name, r.Baseline),
			countInWords("(event, fault) pairs", arm.Pairs, arm.Name, r.Baseline), ratesInWords(arm, arms[0]))
	}
	if r.CorrectTime > 0 && len(r.FalseAlarms) == 0 {
		sentences = append(sentences, fmt.Sprintf("No false alarm in %s on the correct system.", FormatSeconds(r.CorrectTime.Seconds())))
	}
	return slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
}

func (m Measure) evidence() string {
	return fmt.Sprintf("95%% interval %.2f to %.2f, p %s, A12 %.2f", m.Ratio.Low, m.Ratio.High, FormatP(m.Test.P), m.Test.A12)
}

func findsInWords(arm, baseline *ArmResult) string {
	own, base := arm.Overall(), baseline.Overall()
	switch {
	case own == nil:
		return ""
	case own.Found+base.Found == 0:
		return fmt.Sprintf("Neither %s nor %s found anything, so their times to a find can't be compared.", arm.Name, baseline.Name)
	case own.Ratio == nil:
		return ""
	}
	sentence := fmt.Sprintf("%s found bugs %.2f× sooner than %s (%s).", arm.Name, own.Ratio.Value, baseline.Name, own.evidence())
	if !own.Significant {
		sentence = fmt.Sprintf("The difference between %s and %s in time to a find is not significant (speed-up %.2f×, %s).",
			arm.Name, baseline.Name, own.Ratio.Value, own.evidence())
	} else if own.Ratio.Value < 1 {
		sentence = fmt.Sprintf("%s was slower than %s to find bugs (speed-up %.2f×, %s).", arm.Name, baseline.Name, own.Ratio.Value, own.evidence())
	}
	if own.Found < own.Trials || base.Found < base.Trials {
		sentence += fmt.Sprintf(" Of %d trials each, %s missed in %d and %s in %d; a miss counts as the whole budget.",
			own.Trials, arm.Name, own.Trials-own.Found, baseline.Name, base.Trials-base.Found)
	}
	return sentence
}

func bugsInWords(arm *ArmResult) string {
	if len(arm.Bugs) < 2 || arm.BugSpeedup == nil {
		return ""
	}
	significant := func(sooner bool) []string {
		bugs := filter(arm.Bugs, func(f Finds) bool { return f.Significant && (f.Ratio.Value > 1) == sooner })
		return collect(bugs, func(f Finds) string { return f.Name })
	}
	return fmt.Sprintf("Bug by bug, %s was significantly sooner on %d of %d, and significantly slower on %s.",
		arm.Name, len(significant(true)), len(arm.Bugs), cmp.Or(strings.Join(significant(false), ", "), "none"))
}

func countInWords(what string, m *Measure, arm, baseline string) string {
	switch {
	case m == nil || m.Ratio == nil:
		return ""
	case !m.Significant:
		return fmt.Sprintf("The difference between %s and %s in %s is not significant (%.2f×, %s).", arm, baseline, what, m.Ratio.Value, m.evidence())
	}
	return fmt.Sprintf("%s reached %.2f× the %s of %s (%s).", arm, m.Ratio.Value, what, baseline, m.evidence())
}

func ratesDiffer(a, b float64) bool { return a > b*rateTolerance || b > a*rateTolerance }

func ratesInWords(arm, baseline *ArmResult) string {
	own, base := arm.FaultsPerMinute.Value, baseline.FaultsPerMinute.Value
	rates := fmt.Sprintf("%s injected %.1f faults a minute and %s %.1f", arm.Name, own, baseline.Name, base)
	if ratesDiffer(own, base) {
		return "The fault rates differ: " + rates + ". More faults alone find bugs sooner and reach more states, so this doesn't show which chooses better."
	}
	return "The fault rates match: " + rates + "."
}

func (a *analysis) warnings(r *Results) []string {
	warnings := append([]string{}, r.lossWarnings()...)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if len(a.Bugs) > 0 && a.Hunt.Trials < fewestTrials || r.Index != nil && r.Index.Trials < fewestTrials {
		warn("With under %d trials a side, no difference can be significant at %v, and intervals are too narrow. One trial gives none.", fewestTrials, stats.Alpha)
	}
	if r.Index != nil && r.Index.CalmWindows == 0 {
		warn("There were too few fault-free windows to calibrate the states, so ε is the default, %.2f.", r.Index.Epsilon)
	}
	for _, arm := range a.Arms {
		if states := r.Strategies[arm.Name].States; states != nil && states.Value > saturation*float64(r.Index.Windows) {
			warn("%s reached %.0f of the %d possible states in a trial. So near the ceiling, states say little.", arm.Name, states.Value, r.Index.Windows)
		}
		if starved := filter(a.byArm[arm.Name], func(f finished) bool { return f.Overload != "" }); len(starved) > 0 {
			warn("%s, in %d of %d trials: %s", arm.Name, len(starved), len(a.byArm[arm.Name]), starved[0].Overload)
		}
		for _, other := range otherFindings(a.byArm[arm.Name]) {
			warn("%s, %s", arm.Name, other)
		}
		runs := slices.Concat(collect(a.byArm[arm.Name], func(f finished) []runRecord { return f.Runs })...)
		if unknown := filter(runs, func(run runRecord) bool { return run.Unknown }); len(unknown) > 0 {
			warn("%s: %d of %d runs were inconclusive, and count as having no finding.", arm.Name, len(unknown), len(runs))
		}
		for _, warning := range commonWarnings(runs) {
			warn("%s, %s", arm.Name, warning)
		}
	}
	return warnings
}

// otherFindings counts, for each bug and signature, the runs with a finding that was not that bug.
func otherFindings(trials []finished) []string {
	counts := map[[2]string]int{}
	for _, f := range trials {
		for _, signature := range f.Others {
			counts[[2]string{f.Bug, signature}]++
		}
	}
	var lines []string
	for key, count := range counts {
		lines = append(lines, fmt.Sprintf("on %s: another finding, which doesn't count, in %d of its runs: %s", key[0], count, key[1]))
	}
	slices.Sort(lines)
	return lines
}

// commonWarnings counts the runs' own warnings, taking those that differ only in their numbers as one.
func commonWarnings(runs []runRecord) []string {
	alike := map[string][]string{}
	for _, run := range runs {
		for _, warning := range run.Warnings {
			shape := strings.Join(strings.FieldsFunc(warning, func(r rune) bool { return '0' <= r && r <= '9' }), "")
			alike[shape] = append(alike[shape], warning)
		}
	}
	sorts := slices.SortedFunc(maps.Values(alike), func(a, b []string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a[0], b[0])) })
	return collect(sorts[:min(len(sorts), maxRunWarnings)], func(same []string) string {
		if countDistinct(same) > 1 {
			return fmt.Sprintf("in %d of %d runs, a warning such as: %s", len(same), len(runs), same[0])
		}
		return fmt.Sprintf("in %d of %d runs: %s", len(same), len(runs), same[0])
	})
}
