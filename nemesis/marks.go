package nemesis

import (
	"slices"
	"strings"

	"qnemesis/timeline"
)

// mark is something that a step can be rewarded for seeing: a kind of event under some
// active faults or, with no Context, one kind happening before another on the same node.
type mark struct {
	Context       int32
	Before, After timeline.Kind
}

const (
	noContext = -1
	// The order of everyday events is noise, so only kinds that occur in under rareShare of the steps make pairs.
	rareShare = 0.15
	// trailLength is how many of a node's latest rare kinds are paired with its next.
	trailLength = 3
)

// marks lists what the step saw.
func (r *Run) marks(active []string, summary *timeline.Summary) []int32 {
	a := &r.campaign.s.Adaptive
	// There are many ways to stop a majority, and they all look alike, so they must not pass for so many places to explore.
	if !r.s.Condition.leavesMajority(&r.s.Setup) {
		active = []string{"no majority"}
	}
	context := a.Contexts.of(strings.Join(active, ","))
	var marks []int32
	for kind := range summary.Kinds.All() {
		if r.campaign.s.Rarity.of(kind).Relevance >= minRelevance {
			marks = append(marks, a.Marks.of(mark{Context: context, After: kind}))
		}
	}
	if r.uses(Summaries) {
		for node := range r.s.Trails {
			marks = append(marks, r.extendTrail(node)...)
		}
	}
	return marks
}

// extendTrail pairs a node's rare kinds with those that happened before them in earlier steps.
// Pairs within one step are left out: they are most plentiful after a restart, and would reward little else.
func (r *Run) extendTrail(node int) (marks []int32) {
	campaign, earlier := &r.campaign.s, r.s.Trails[node]
	trail := slices.Clone(earlier)
	for _, kind := range r.s.StepSummary.Firsts(node) {
		if !campaign.NodeKinds.Has(kind) || !campaign.Rarity.tells(kind, rareShare) {
			continue
		}
		for _, before := range earlier {
			marks = append(marks, campaign.Adaptive.Marks.of(mark{noContext, before, kind}))
		}
		trail = append(slices.DeleteFunc(trail, func(k timeline.Kind) bool { return k == kind }), kind)
	}
	r.s.Trails[node] = trail[max(0, len(trail)-trailLength):]
	return marks
}
