package adaptive

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/learner"
	"qnemesis/timeline"
)

// learned is the learner, and our names for its numbers.
type learned struct {
	Learner  learner.Linear                `cbor:"learner"`
	Actions  strategy.Numbering[actionKey] `cbor:"actions"`
	Features strategy.Numbering[feature]   `cbor:"features"`
	Contexts strategy.Numbering[string]    `cbor:"contexts"`
	Marks    strategy.Numbering[mark]      `cbor:"marks"`
	// Credits are those of drawFairly, by setting and action.
	Credits map[int]map[int32]float64 `cbor:"credits"`
}

type actionKey struct {
	Name    string `cbor:"name"`
	Aim     aim    `cbor:"aim"`
	IsGroup bool   `cbor:"group"`
}

func (l *learned) action(c fault.Choice, at aim, prior float64) learner.Action {
	return learner.Action{
		Group: l.Actions.Of(actionKey{Name: c.Group, IsGroup: true}),
		ID:    l.Actions.Of(actionKey{Name: c.Name, Aim: at}),
		Prior: float32(prior),
	}
}

func (l *learned) creditsIn(setting int) map[int32]float64 {
	if l.Credits == nil {
		l.Credits = map[int]map[int32]float64{}
	}
	if l.Credits[setting] == nil {
		l.Credits[setting] = map[int32]float64{}
	}
	return l.Credits[setting]
}

// feature is a fact, which may be about a kind of event.
type feature struct {
	Fact string        `cbor:"fact"`
	Kind timeline.Kind `cbor:"kind"`
}

// mark is something that a choice can be rewarded for bringing about: an occasion under some
// active faults, or one kind happening before another, on one node or across two.
type mark struct {
	Context int32         `cbor:"context"`
	Before  timeline.Kind `cbor:"before"`
	After   timeline.Kind `cbor:"after"`
}

// The contexts of pairs.
const onOneNode, acrossNodes = -1, -2

// lesson is a choice, and what has come of it up to the next.
type lesson struct {
	Features []int32        `cbor:"features"`
	Action   learner.Action `cbor:"action"`
	Marks    []int32        `cbor:"marks"`
	Took     time.Duration  `cbor:"took"`
	// Fresh says that the choice's own step is still in progress, and Failed that its op failed.
	Fresh  bool `cbor:"fresh"`
	Failed bool `cbor:"failed"`
}

// seen covers the step so far.
type seen struct {
	Summary timeline.Summariser `cbor:"summary"`
	// Occasions are the kinds that began one, and Spots those that came in one.
	Occasions []timeline.Kind `cbor:"occasions"`
	Spots     []spotKey       `cbor:"spots"`
	// Work counts the messages that each node sent, and the client ops that it served.
	Work    []int           `cbor:"work"`
	Clients protocol.ByType `cbor:"clients"`
	// Before are the occasions of the last step.
	Before []timeline.Kind `cbor:"before"`
	Served bool            `cbor:"served"`
}

func (s *seen) addEvent(event timeline.Event) {
	if s.Summary.Visit(event); event.Send != 0 {
		s.Work[event.Node]++
	}
}

func (s *seen) addClientOp(op strategy.ClientOp) (succeeded bool) {
	if s.Clients.Count(op.Type); op.Type == edn.OK {
		s.Work[op.Node]++
	}
	return op.Type == edn.OK
}

func (s *seen) reset() {
	s.Summary.Reset()
	clear(s.Work)
	s.Before, s.Served = s.Occasions, s.Clients.OK > 0
	s.Occasions, s.Spots, s.Clients = nil, s.Spots[:0], protocol.ByType{}
}

func addOnce[T comparable](all []T, item T) []T {
	if slices.Contains(all, item) {
		return all
	}
	return append(all, item)
}

// closeStep adds what the step saw to the lesson.
func (p *planner) closeStep(v strategy.View) {
	defer p.s.Seen.reset()
	step, open := v.Step(), p.s.Lesson
	if step.Phase == strategy.Observing {
		p.noteActivity(v.Now() - step.Record.Start)
	}
	if step.Phase == strategy.Observing && p.s.LeadEnds > 0 {
		p.campaign.scales.charge(p.s.Scale, v.Now()-step.Record.Start, p.s.Struck)
	}
	p.noteMisses(v)
	if open == nil || !p.uses(protocol.Learning) || step.Phase != strategy.Observing || open.Fresh && !strategy.Instructive(v) {
		p.s.Lesson = nil
		return
	}
	if open.Failed = open.Failed || open.Fresh && step.Record.Failed; !open.Failed {
		for _, m := range p.marks(v) {
			open.Marks = addOnce(open.Marks, p.campaign.learned.Marks.Of(m))
		}
	}
	open.Fresh, open.Took = false, open.Took+v.Now()-step.Record.Start
}

func (p *planner) marks(v strategy.View) (marks []mark) {
	// There are many ways to stop a majority, and they all look alike, so they must not pass for so many places to explore.
	faults, step := "no majority", &p.s.Seen
	if now := v.Faults().Condition(); now.LeavesMajority() {
		faults = strings.Join(now.Describe(), ",")
	}
	context, summary := p.campaign.learned.Contexts.Of(faults), step.Summary.Summary()
	for kind := range summary.Kinds.All() {
		// Without an agent, how the clients fared is all that there is to see.
		if !v.Kinds().OfNode(kind) || slices.Contains(step.Occasions, kind) {
			marks = append(marks, mark{Context: context, After: kind})
		}
	}
	if !p.uses(protocol.Summaries) {
		return marks
	}
	for _, key := range step.Spots {
		marks = append(marks, mark{onOneNode, key.After, key.Kind})
	}
	for _, after := range step.Occasions {
		for _, before := range step.Occasions {
			if summary.Kinds.Has(after) && summary.Cross[after].Has(before) {
				marks = append(marks, mark{acrossNodes, before, after})
			}
		}
	}
	return marks
}

// learn ends the lesson in the situation that it has led to, and returns its reward.
func (p *planner) learn(now situation) float64 {
	open := p.s.Lesson
	if p.s.Lesson = nil; open == nil {
		return 0
	}
	return p.campaign.learned.Learner.Learn(p.steps.Random, learner.Transition{
		Features: open.Features, Action: open.Action, Marks: open.Marks, Next: now.Situation,
		Cost: float32((open.Took + params.timer).Seconds()), Relative: true,
	})
}

func (p *planner) features(t turn, now situation) (features []int32) {
	numbers, facts := &p.campaign.learned.Features, t.Faults().Condition().Describe()
	if facts = append(facts, "always", fmt.Sprint("served ", p.s.Seen.Served)); now.leads {
		facts = append(facts, fmt.Sprint("scale ", now.scale))
	}
	for _, fact := range facts {
		features = append(features, numbers.Of(feature{Fact: fact}))
	}
	for _, kind := range p.s.Seen.Before {
		features = append(features, numbers.Of(feature{"after", kind}))
	}
	return features
}
