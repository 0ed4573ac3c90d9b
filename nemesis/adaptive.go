package nemesis

import (
	"fmt"
	"slices"
	"strings"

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

// mark is something that a step can be rewarded for seeing: a kind of event under some
// active faults or, with no Context, one kind happening before another on the same node.
type mark struct {
	Context       int32
	Before, After timeline.Kind
}

const (
	noContext = -1
	// Kinds that occur in under featureShare of the steps are part of the state, and pairs of those under rareShare are marks.
	featureShare = 0.3
	rareShare    = 0.15
	// Kinds below minRelevance are noise, and are neither.
	minRelevance = 0.3
)

// adaptiveLearn scores the step by the rarity of what it saw.
func (r *Run) adaptiveLearn(all []choice) (situation, float64) {
	a, step := &r.campaign.s.Adaptive, &r.s.Step
	summary := r.s.StepSummary.Summary()
	if most := slices.Max(r.s.InStep.Sends); most > 0 {
		r.s.Hub = []int{slices.Index(r.s.InStep.Sends, most)}
	}
	if step.Phase == observing {
		r.noteRarity()
	}

	active := append(r.s.Condition.describe(&r.s.Setup), r.s.Offered...)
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
		transition.Marks = r.marks(strings.Join(active, ","), summary)
	}
	return view, a.Learner.Learn(r.random, transition)
}

// adaptivePrior keeps the cluster at work, since most bugs need progress to show
// and the checker needs ops: few faults at once, and out of an outage soon.
func (r *Run) adaptivePrior(options []choice) []float64 {
	const urgency, outageUrgency, majorityShare, stalledOfferShare = 4, 60, 0.3, 0.1
	if !r.uses(Pace) {
		return prior(options, 1)
	}
	weights, outage := prior(options, urgency), r.inOutage()
	if outage {
		weights = prior(options, outageUrgency)
	}
	for i, option := range options {
		if r.stopsMajority(option) {
			weights[i] *= majorityShare
		}
		// Offered healing, such as adding a member, may itself need a working cluster.
		if outage && option.Move == takeOffer && option.Heals {
			weights[i] *= stalledOfferShare
		}
	}
	return weights
}

func (r *Run) stopsMajority(c choice) bool {
	return c.Targeted && r.effectOf(c) != Partition && 2*c.Reach > len(r.s.Setup.Nodes)
}

func (a *adaptive) action(c choice, prior float64) learner.Action {
	return learner.Action{
		Group: a.Actions.of(actionKey{Name: c.Group, IsGroup: true}),
		ID:    a.Actions.of(actionKey{Name: c.Name, Aim: c.Aim}),
		Prior: float32(prior),
	}
}

// aimed splits each fault that hits only some nodes by whom it goes for.
func (r *Run) aimed(options []choice) []choice {
	aims := slices.DeleteFunc([]aim{aimAnywhere, aimHub, aimAgain}, func(a aim) bool {
		return a != aimAnywhere && len(r.aimedAt(a)) == 0
	})
	split := make([]choice, 0, len(options)*len(aims))
	for _, option := range options {
		if !r.selective(option) {
			split = append(split, option)
			continue
		}
		option.Share /= float64(len(aims))
		for _, option.Aim = range aims {
			split = append(split, option)
		}
	}
	return split
}

func (r *Run) selective(c choice) bool { return c.Targeted && c.Reach < len(r.s.Setup.Nodes) }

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
		if book := &r.campaign.s.Rarity; book.share(kind) < featureShare && book.of(kind).Relevance >= minRelevance {
			features = append(features, numbers.of(feature{Kind: kind}))
		}
	}
	return features
}

func (r *Run) marks(context string, summary *timeline.Summary) []int32 {
	a, book := &r.campaign.s.Adaptive, &r.campaign.s.Rarity
	var marks []int32
	var rare []timeline.Kind
	number := a.Contexts.of(context)
	for kind := range summary.Kinds.All() {
		if book.of(kind).Relevance < minRelevance {
			continue
		}
		marks = append(marks, a.Marks.of(mark{Context: number, After: kind}))
		if r.uses(Summaries) && book.share(kind) < rareShare {
			rare = append(rare, kind)
		}
	}
	// The order of everyday events is noise, so only pairs of rare ones count.
	for _, after := range rare {
		for _, before := range rare {
			if summary.Same[after].Has(before) {
				marks = append(marks, a.Marks.of(mark{noContext, before, after}))
			}
		}
	}
	return marks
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
