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

const noContext = -1

// adaptiveLearn scores the step by the rarity of what it saw.
func (r *Run) adaptiveLearn(all []choice) (situation, float64) {
	a, step := &r.campaign.s.Adaptive, &r.s.Step
	summary := r.s.StepSummary.Summary()
	if most := slices.Max(r.s.Sends); most > 0 {
		r.s.Hub = []int{slices.Index(r.s.Sends, most)}
	}
	r.campaign.s.Triggers.noteStep(&summary.Kinds)

	active := append(r.s.Condition.describe(&r.s.Setup), r.s.Offered...)
	view := situation{Choices: r.aimed(r.considered(all))}
	view.Learner.Features = r.features(active, summary)
	for i, weight := range prior(view.Choices) {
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

// reachOf returns how many nodes a choice hits, and false if the engine can't pick them.
func (r *Run) reachOf(c choice) (int, bool) {
	if c.Move != inject || c.Spec == noValue {
		return 0, false
	}
	fault := &r.s.Setup.Faults[c.Index]
	return reach(fault.Effect, fault.Values[c.Spec], len(r.s.Setup.Nodes))
}

func (r *Run) selective(c choice) bool {
	count, targeted := r.reachOf(c)
	return targeted && count < len(r.s.Setup.Nodes)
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
		features = append(features, numbers.of(feature{Kind: kind}))
	}
	return features
}

func (r *Run) marks(context string, summary *timeline.Summary) []int32 {
	a, book := &r.campaign.s.Adaptive, &r.campaign.s.Triggers
	var marks []int32
	var rare []timeline.Kind
	number := a.Contexts.of(context)
	for kind := range summary.Kinds.All() {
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

const rareShare = 0.05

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
