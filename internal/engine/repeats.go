package engine

import "qnemesis/internal/protocol"

// countRepeats counts all of a verdict's failures that have a finding's summary. The judge reads only the first few.
func (r *Run) countRepeats(verdict protocol.Verdict) {
	times := map[string]int{verdict.Summary: 1}
	for _, other := range verdict.Others {
		times[other.Summary]++
	}
	findings := r.judge.Findings()
	for i := range findings {
		findings[i].Count = max(findings[i].Count, times[findings[i].Summary])
	}
}
