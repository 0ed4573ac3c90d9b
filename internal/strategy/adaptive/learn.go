package adaptive

import (
	"fmt"
	"slices"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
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
}

type actionKey struct {
	Name    string `cbor:"name"`
	Aim     aim    `cbor:"aim"`
	IsGroup bool   `cbor:"group"`
}

// feature is a fact about the cluster, or that the last step saw a kind of event.
type feature struct {
	Fact string        `cbor:"fact"`
	Kind timeline.Kind `cbor:"kind"`
}

// lesson is the first half of a learner.Transition.
type lesson struct {
	Features []int32        `cbor:"features"`
	Action   learner.Action `cbor:"action"`
}

// situation is what there is to choose from, with an aim and an action for each choice.
type situation struct {
	learner.Situation
	choices []fault.Choice
	aims    []aim
}

// learn scores the step by the rarity of what it saw, and returns the situation that it led to.
func (p *planner) learn(v strategy.View, all []fault.Choice, offers []protocol.Offer) (now situation, reward float64) {
	defer p.s.Seen.reset()
	step := v.Step()
	if step.Phase == strategy.Observing {
		elapsed := v.Now() - step.Record.Start
		p.noteActivity(elapsed)
		p.s.Clients.noteStep(elapsed, p.s.Seen.Clients)
		p.noteRarity(v, elapsed)
	}
	active := p.describeFaults(v, offers)
	now = p.situation(v, all, active)
	if p.s.Lesson == nil || !p.uses(protocol.Learning) || !strategy.Instructive(v) {
		return now, 0
	}
	transition := learner.Transition{Features: p.s.Lesson.Features, Action: p.s.Lesson.Action, Next: now.Situation}
	if !step.Record.Failed {
		transition.Marks = p.marks(v, active)
	}
	return now, p.campaign.learned.Learner.Learn(p.steps.Random, transition)
}

func (p *planner) describeFaults(v strategy.View, offers []protocol.Offer) []string {
	if len(offers) > 0 {
		healing := slices.DeleteFunc(slices.Clone(offers), func(offer protocol.Offer) bool { return !offer.Heals })
		p.s.HealingOffers = min(params.maxHealingOffers, len(healing))
	}
	active := v.Faults().Condition().Describe()
	if p.s.HealingOffers > 0 {
		active = append(active, fmt.Sprint(p.s.HealingOffers, " to heal"))
	}
	return active
}

func (p *planner) situation(v strategy.View, options []fault.Choice, active []string) (now situation) {
	if p.uses(protocol.Masking) {
		options = fault.Sensible(options)
	}
	now.choices, now.aims = p.aimed(v, options)
	now.Features = p.features(v, active)
	now.Actions = make([]learner.Action, 0, len(now.choices))
	for i, weight := range p.prior(v, now.choices, now.aims) {
		now.Actions = append(now.Actions, p.campaign.learned.action(now.choices[i], now.aims[i], weight))
	}
	return now
}

func (l *learned) action(c fault.Choice, at aim, prior float64) learner.Action {
	return learner.Action{
		Group: l.Actions.Of(actionKey{Name: c.Group, IsGroup: true}),
		ID:    l.Actions.Of(actionKey{Name: c.Name, Aim: at}),
		Prior: float32(prior),
	}
}

func (p *planner) features(v strategy.View, active []string) (features []int32) {
	numbers, clients := &p.campaign.learned.Features, p.s.Seen.Clients
	facts := append([]string{
		"always",
		fmt.Sprint("clients ", clients.OK > 0, clients.Fail+clients.Info > 0),
		"after " + v.Step().Record.F,
	}, active...)
	for _, fact := range facts {
		features = append(features, numbers.Of(feature{Fact: fact}))
	}
	for kind := range p.s.Seen.Summary.Summary().Kinds.All() {
		if p.campaign.tells(kind, params.featureShare) {
			features = append(features, numbers.Of(feature{Kind: kind}))
		}
	}
	return features
}

func (p *planner) choose(v strategy.View, now situation, offers []protocol.Offer) episode.Move {
	chances, values := p.campaign.learned.Learner.Policy(now.Situation)
	picked := learner.Draw(p.steps.Random, chances)
	chosen, at := now.choices[picked], now.aims[picked]
	p.s.Lesson = &lesson{now.Features, now.Actions[picked]}
	why := fmt.Sprintf("%s%v, valued at %+.2f (the best was %+.2f), with a chance of %.0f%%",
		chosen.Name, at, values[picked], slices.Max(values), 100*chances[picked])
	var preferred []int
	if chosen.Allowed {
		preferred = p.preferredBy(at)
	}
	return p.steps.Take(v, chosen, offers, p.aimAt(preferred), why)
}
