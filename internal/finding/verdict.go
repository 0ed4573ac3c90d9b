package finding

import (
	"cmp"
	"regexp"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
)

// The verdicts of a run.
const (
	Running      = "running"
	Pass         = "pass"
	Fail         = "fail"
	Inconclusive = "inconclusive"
)

// Close takes the checker's word, once the history has ended with an op at lastOp and the run at now.
func (j *Judge) Close(verdict protocol.Verdict, lastOp, now time.Duration) {
	j.judgeCrashes(lastOp, true)
	j.noteHang(now)
	if j.s.End = now; verdict.Valid.Name() == "false" {
		j.reportFailures(verdict)
	}
	for i := range j.s.Findings {
		j.s.Findings[i].Logs = j.linesAround(j.s.Findings[i].Time, verdict.Logs)
	}
}

func (j *Judge) reportFailures(verdict protocol.Verdict) {
	if j.s.NeverSucceeded = neverSucceeded(verdict); j.s.NeverSucceeded != nil {
		return
	}
	failures := []protocol.Failure{{
		Summary: verdict.Summary, Crashed: verdict.Crashed, Evidence: verdict.Evidence, Time: verdict.Time, Exact: verdict.Exact, Grounds: verdict.Grounds,
	}}
	for _, other := range verdict.Others[:min(len(verdict.Others), maxOtherFailures)] {
		if !statsSummary.MatchString(other.Summary) {
			failures = append(failures, other)
		}
	}
	// All merge before any is reported, or one logged crash could be taken for an agent's account of another.
	// That account may be of a repeat, since an exit during a kill is excused.
	merged := map[string]bool{}
	for _, failure := range failures {
		if failure.Crashed != "" && j.mergeWithAgents(failure, failures) {
			merged[failure.Summary] = true
		}
	}
	for _, failure := range failures {
		if !merged[failure.Summary] {
			j.reportFailure(failure)
		}
	}
	// The rest are only counted.
	times := map[string]int{verdict.Summary: 1}
	for _, other := range verdict.Others {
		times[other.Summary]++
	}
	for i, found := range j.s.Findings {
		j.s.Findings[i].Count = max(found.Count, times[found.Summary])
	}
}

func (j *Judge) reportFailure(failure protocol.Failure) {
	kind := Checker
	if failure.Crashed != "" {
		kind = Crash
	}
	j.report(protocol.Finding{
		Kind: kind, Node: failure.Crashed, Summary: cmp.Or(failure.Summary, "the checker rejected the history"),
		Time: cmp.Or(failure.Time, j.s.End), Evidence: failure.Evidence,
	}, func(found *protocol.Finding) { j.tellFailure(found, failure) })
}

// statsSummary is the first release's adapter's, for a failure of checker/stats.
var statsSummary = regexp.MustCompile(`^the (?:\S+/)?stats(?:/by-f/(\S+))? checker rejected the history$`)

// neverSucceeded returns what checker/stats minds, if that is all that is wrong.
func neverSucceeded(verdict protocol.Verdict) (fs []string) {
	for _, f := range verdict.NeverSucceeded {
		fs = append(fs, f.String())
	}
	if match := statsSummary.FindStringSubmatch(verdict.Summary); fs == nil && match != nil {
		return []string{fault.Spelt(cmp.Or(match[1], "f of one sort"))}
	}
	return fs
}

// Verdict returns a run's verdict, and what a reader should know before trusting it.
// valid is what the checker said, or nil while the run is going on.
func (j *Judge) Verdict(valid edn.Value) (verdict string, warnings []string) {
	var d doubts
	if j.s.Unlisted {
		d.add(false, "there are over %d different findings; the rest are not listed", maxFindings)
	}
	finished := !valid.IsZero()
	if finished {
		j.doubtStats(&d)
		j.doubtClients(&d)
	}
	j.doubtFaults(&d, finished)
	switch {
	case !finished:
		return Running, d.warnings
	case len(j.s.Findings) > 0:
		return Fail, d.warnings
	case valid.Kind != edn.KindBool || d.fatal:
		return Inconclusive, d.warnings
	}
	return Pass, d.warnings
}
