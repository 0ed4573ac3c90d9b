package adaptive

import (
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/timeline"
)

// seen covers the step so far.
type seen struct {
	Summary timeline.Summariser `cbor:"summary"`
	// Kinds counts the events of each kind.
	Kinds []int32 `cbor:"kinds"`
	// Work counts the messages that each node sent, and the client ops that it served.
	Work    []int           `cbor:"work"`
	Clients protocol.ByType `cbor:"clients"`
}

func (s *seen) addEvents(events []timeline.Event) {
	for _, event := range events {
		s.Summary.Visit(event)
		for len(s.Kinds) <= int(event.Kind) {
			s.Kinds = append(s.Kinds, 0)
		}
		s.Kinds[event.Kind]++
		if event.Send != 0 {
			s.Work[event.Node]++
		}
	}
}

func (s *seen) addClientOp(op strategy.ClientOp) {
	if s.Clients.Count(op.Type); op.Type == edn.OK {
		s.Work[op.Node]++
	}
}

func (s *seen) reset() {
	s.Summary.Reset()
	clear(s.Kinds)
	clear(s.Work)
	s.Clients = protocol.ByType{}
}

func (p *planner) noteRarity(v strategy.View, elapsed time.Duration) {
	rarity, kinds, now := &p.campaign.rarity, v.Kinds(), v.Faults().Condition()
	running := elapsed * time.Duration(len(now.Nodes)-len(now.Stopped()))
	rarity.NoteStep(signal.WeatherOf(v.Step().Record, p.s.Seen.Clients.OK > 0), running, p.s.Seen.Kinds, params.noise)
	for node := range now.Nodes {
		rarity.NoteCrowd(slices.DeleteFunc(slices.Clone(p.s.Seen.Summary.Firsts(node)), func(kind timeline.Kind) bool {
			return !kinds.OfNode(kind) || rarity.Share(kind) >= params.crowdShare
		}), params.smallCrowd)
	}
}

// tells reports whether a kind occurs in under a share of the steps, and isn't noise.
func (c *campaign) tells(kind timeline.Kind, share float64) bool {
	return c.rarity.Share(kind) < share && c.rarity.Relevance(kind) >= params.minRelevance
}

// mark is something that a step can be rewarded for seeing: a kind of event under some
// active faults or, with no Context, one kind happening before another on the same node.
type mark struct {
	Context int32         `cbor:"context"`
	Before  timeline.Kind `cbor:"before"`
	After   timeline.Kind `cbor:"after"`
}

const noContext = -1

// marks lists what the step saw.
func (p *planner) marks(v strategy.View, active []string) (marks []int32) {
	learned := &p.campaign.learned
	// There are many ways to stop a majority, and they all look alike, so they must not pass for so many places to explore.
	if !v.Faults().Condition().LeavesMajority() {
		active = []string{"no majority"}
	}
	context := learned.Contexts.Of(strings.Join(active, ","))
	for kind := range p.s.Seen.Summary.Summary().Kinds.All() {
		if p.campaign.rarity.Relevance(kind) >= params.minRelevance {
			marks = append(marks, learned.Marks.Of(mark{Context: context, After: kind}))
		}
	}
	if p.uses(protocol.Summaries) {
		for node := range p.s.Trails {
			marks = append(marks, p.extendTrail(v.Kinds(), node)...)
		}
	}
	return marks
}

// extendTrail pairs a node's rare kinds with those that happened before them in earlier steps.
// Pairs within one step are left out: they are most plentiful after a restart, and would reward little else.
func (p *planner) extendTrail(kinds *signal.Kinds, node int) (marks []int32) {
	earlier := p.s.Trails[node]
	trail := slices.Clone(earlier)
	for _, kind := range p.s.Seen.Summary.Firsts(node) {
		if !kinds.OfNode(kind) || !p.campaign.tells(kind, params.rareShare) {
			continue
		}
		for _, before := range earlier {
			marks = append(marks, p.campaign.learned.Marks.Of(mark{noContext, before, kind}))
		}
		trail = append(slices.DeleteFunc(trail, func(k timeline.Kind) bool { return k == kind }), kind)
	}
	p.s.Trails[node] = trail[max(0, len(trail)-params.trailLength):]
	return marks
}
