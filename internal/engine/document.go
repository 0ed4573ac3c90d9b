package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"qnemesis/internal/protocol"
)

// Drain returns the records that have closed since it was last called.
func (r *Run) Drain() protocol.Records {
	records := protocol.Records{Steps: r.steps.Closed, Windows: r.s.Windows, Traces: r.s.Traces, Revised: r.steps.Revised}
	r.steps.Closed, r.steps.Revised, r.s.Windows, r.s.Traces = nil, nil, nil, nil
	return records
}

// Setup is the test's, and must not be changed.
func (r *Run) Setup() *protocol.Setup { return &r.s.Setup }

// Document returns the results so far. It shares nothing that the run will change.
func (r *Run) Document() protocol.Document {
	s, faults := &r.s, r.faults.Counts()
	doc := protocol.Document{
		Run: s.ID, Name: s.Setup.Name, Strategy: r.campaign.s.Strategy, Seed: s.Setup.Seed, Nodes: s.Setup.Nodes,
		Finished: r.finished(), Valid: s.Verdict.Valid, Store: cmp.Or(s.Verdict.Store, s.Setup.Store), Duration: s.Now,
		Ops: s.ByType.Invoke + s.ByType.OK + s.ByType.Fail + s.ByType.Info, ByType: s.ByType,
		NemesisOps: faults.Entries, Faults: faults.Landed, Ineffective: faults.Ineffective, Strikes: r.steps.Strikes, Steps: r.steps.Count,
		Findings: append([]protocol.Finding{}, r.judge.Findings()...), Warnings: []string{}, Unstruck: s.Unstruck,
	}
	for i := range doc.Findings {
		doc.Findings[i].Store = doc.Store
	}
	if s.Now > 0 {
		doc.FaultsPerMinute = float64(doc.Faults) / s.Now.Minutes()
	}
	var judged, lost []string
	doc.Verdict, judged = r.judge.Verdict(s.Verdict.Valid)
	if r.finished() && !s.OpBatches.Whole() {
		lost = []string{fmt.Sprintf("batch %d of the history never came", s.OpBatches.Next)}
	}
	warnings := slices.Concat(s.Verdict.Warnings, s.Warnings, judged, lost, r.signals.Describe(&doc), r.campaign.warnings())
	for _, warning := range warnings {
		// The test may have noticed the same, perhaps without the reason.
		explained := slices.ContainsFunc(warnings, func(other string) bool { return strings.HasPrefix(other, warning+": ") })
		if !explained && !slices.Contains(doc.Warnings, warning) {
			doc.Warnings = append(doc.Warnings, warning)
		}
	}
	return doc
}
