package nemesis

import (
	"fmt"
	"slices"

	"qnemesis/learner"
	"qnemesis/timeline"
)

// adaptive is what our own strategy learns, and its names for the learner's numbers.
type adaptive struct {
	Learner  learner.Linear
	Actions  numbering[actionKey]
	Features numbering[feature]
	Contexts numbering[string]
	Marks    numbering[mark]
}

type actionKey struct {
	Name    string
	Aim     aim
	IsGroup bool
}

// feature is a fact about the cluster, or that the last step saw a kind of event.
type feature struct {
	Fact string
	Kind timeline.Kind
}

// Kinds that occur in under featureShare of the steps are part of the state.
const featureShare = 0.3

// adaptiveLearn scores the step by the rarity of what it saw.
func (r *Run) adaptiveLearn(all []choice) (situation, float64) {
	a, step := &r.campaign.s.Adaptive, &r.s.Step
	summary := r.s.StepSummary.Summary()
	if step.Phase == observing {
		r.noteActivity(r.s.Now - step.Record.Start)
		r.s.Clients.noteStep(r.s.Now - step.Record.Start)
		r.noteRarity()
	}

	active := r.s.Condition.describe(&r.s.Setup)
	if r.s.HealingOffers > 0 {
		active = append(active, fmt.Sprint(r.s.HealingOffers, " to heal"))
	}
	view := situation{Choices: r.aimed(r.considered(all))}
	view.Learner.Features = r.features(active, summary)
	view.Learner.Actions = make([]learner.Action, 0, len(view.Choices))
	for i, weight := range r.adaptivePrior(view.Choices) {
		view.Learner.Actions = append(view.Learner.Actions, a.action(view.Choices[i], weight))
	}
	if !step.Learns || !r.uses(Learning) {
		return view, 0
	}
	transition := learner.Transition{Features: step.Features, Action: step.Action, Next: view.Learner}
	if !step.Record.Failed {
		transition.Marks = r.marks(active, summary)
	}
	return view, a.Learner.Learn(r.random, transition)
}

func (a *adaptive) action(c choice, prior float64) learner.Action {
	return learner.Action{
		Group: a.Actions.of(actionKey{Name: c.Group, IsGroup: true}),
		ID:    a.Actions.of(actionKey{Name: c.Name, Aim: c.Aim}),
		Prior: float32(prior),
	}
}

func (r *Run) features(active []string, summary *timeline.Summary) []int32 {
	numbers := &r.campaign.s.Adaptive.Features
	clients := r.s.Clients.InStep
	facts := append([]string{
		"always",
		fmt.Sprint("clients ", clients.OK > 0, clients.Fail+clients.Info > 0),
		"after " + r.s.Step.Record.F,
	}, active...)
	var features []int32
	for _, fact := range facts {
		features = append(features, numbers.of(feature{Fact: fact}))
	}
	for kind := range summary.Kinds.All() {
		if r.campaign.s.Rarity.tells(kind, featureShare) {
			features = append(features, numbers.of(feature{Kind: kind}))
		}
	}
	return features
}

func (r *Run) adaptiveChoose(view situation) choice {
	chances, values := r.campaign.s.Adaptive.Learner.Policy(view.Learner)
	picked := learner.Draw(r.random, chances)
	chosen := view.Choices[picked]
	r.s.Step = step{Learns: true, Features: view.Learner.Features, Action: view.Learner.Actions[picked], Record: Step{
		Why: fmt.Sprintf("%s%v, valued at %+.2f (the best was %+.2f), with a chance of %.0f%%",
			chosen.Name, chosen.Aim, values[picked], slices.Max(values), 100*chances[picked]),
	}}
	return chosen
}
