package nemesis

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Finding is something wrong with the system under test. Repeats of it are counted, not listed.
type Finding struct {
	ID string `edn:"id" json:"id"`
	// Kind is "checker", "crash" or "unavailable".
	Kind string `edn:"kind" json:"kind"`
	// Signature is the same for repeats, in any run.
	Signature string        `edn:"signature" json:"signature"`
	Summary   string        `edn:"summary" json:"summary"`
	Time      time.Duration `edn:"time" json:"time"`
	Node      string        `edn:"node,omitempty" json:"node,omitempty"`
	Evidence  string        `edn:"evidence,omitempty" json:"evidence,omitempty"`
	Count     int           `edn:"count" json:"count"`
	// Faults are the Numbers of the last steps before it that had an op.
	Faults []int `edn:"faults" json:"faults"`
	// Store is the run's store folder.
	Store string `edn:"store,omitempty" json:"store,omitempty"`
}

const (
	maxFindings = 100
	maxEvidence = 16 << 10
)

// particulars are the parts of a message that differ between repeats: numbers, addresses and ids.
var particulars = regexp.MustCompile(`(\+?0x)?[0-9a-fA-F]*[0-9][0-9a-fA-F]*`)

// generalised keeps offsets such as +0x7904, which are all that tells crashes apart in a stripped binary.
func generalised(summary string) string {
	return particulars.ReplaceAllStringFunc(summary, func(number string) string {
		if strings.HasPrefix(number, "+") {
			return number
		}
		return "N"
	})
}

func (r *Run) report(finding Finding) {
	finding.Signature = finding.Kind + ": " + generalised(finding.Summary)
	if i := slices.IndexFunc(r.s.Findings, func(f Finding) bool { return f.Signature == finding.Signature }); i >= 0 {
		r.s.Findings[i].Count++
		return
	}
	if len(r.s.Findings) >= maxFindings && finding.Kind == "crash" {
		r.warn("there are over %d different findings; the rest are not listed", maxFindings)
		return
	}
	if len(finding.Evidence) > maxEvidence {
		finding.Evidence = strings.ToValidUTF8(finding.Evidence[:maxEvidence], "") + "…"
	}
	finding.ID, finding.Count = fmt.Sprintf("%s.%d", r.s.ID, len(r.s.Findings)+1), 1
	r.s.Findings = append(r.s.Findings, finding)
}

func (r *Run) hasFound(kind string) bool {
	return slices.ContainsFunc(r.s.Findings, func(f Finding) bool { return f.Kind == kind })
}

func (r *Run) reportVerdict(verdict Verdict) {
	kind := "checker"
	if verdict.Crashed != "" {
		kind = "crash"
		// An agent's report of the same crash has the exact time, and the log around it.
		if _, seen := r.s.Crashes.Reported[slices.Index(r.s.Setup.Nodes, verdict.Crashed)]; seen {
			return
		}
	}
	r.report(Finding{
		Kind: kind, Node: verdict.Crashed, Summary: cmp.Or(verdict.Summary, "the checker rejected the history"),
		Time: cmp.Or(verdict.Time, r.s.Now), Evidence: verdict.Evidence,
	})
}
