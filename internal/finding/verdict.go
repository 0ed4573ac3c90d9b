package finding

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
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
	if verdict.Valid.Name() != "false" {
		return
	}
	kind := Checker
	if verdict.Crashed != "" {
		kind = Crash
		// An agent's report of the same crash has the exact time, and the log around it.
		if _, seen := j.s.Crashes.Reported[slices.Index(j.nodes, verdict.Crashed)]; seen {
			return
		}
	}
	j.report(protocol.Finding{
		Kind: kind, Node: verdict.Crashed, Summary: cmp.Or(verdict.Summary, "the checker rejected the history"),
		Time: cmp.Or(verdict.Time, now), Evidence: verdict.Evidence,
	})
}

// Verdict returns a run's verdict, and what a reader should know before trusting it.
// valid is what the checker said, or nil while the run is going on.
func (j *Judge) Verdict(valid edn.Value) (verdict string, warnings []string) {
	finished, clients, faults := !valid.IsZero(), &j.s.Clients, j.faults.Counts()
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if j.s.Unlisted {
		warn("there are over %d different findings; the rest are not listed", maxFindings)
	}
	if finished && clients.tooFewSucceeded() {
		warn("only %d of %d client ops succeeded, so the checker had little to judge", clients.OK, clients.Invoked)
	}
	if finished && faults.Landed == 0 {
		warn("no fault was injected")
	}
	if faults.Failed > 0 {
		warn("%d of the nemesis's ops ended in an error", faults.Failed)
	}
	switch {
	case !finished:
		return Running, warnings
	case len(j.s.Findings) > 0:
		return Fail, warnings
	case valid.Kind != edn.KindBool || clients.tooFewSucceeded():
		return Inconclusive, warnings
	}
	return Pass, warnings
}
