package nemesis

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/timeline"
)

const (
	minHold = 500 * time.Millisecond
	maxHold = 3 * time.Second
)

// triggerBook is a campaign's record of how rare each kind of event is, and which strikes it has had.
type triggerBook struct {
	Steps int
	// StepsWith counts the steps in which each kind occurred.
	StepsWith [timeline.MaxKinds]int32
	Tried     map[strikeKey]int
}

type strikeKey struct {
	Kind  timeline.Kind
	Fault string
}

func (b *triggerBook) noteStep(kinds *timeline.KindSet) {
	b.Steps++
	for kind := range kinds.All() {
		b.StepsWith[kind]++
	}
}

func (b *triggerBook) share(kind timeline.Kind) float64 {
	return float64(b.StepsWith[kind]+1) / float64(b.Steps+1)
}

// armedTriggers are the triggers of the step. At most one of them strikes.
type armedTriggers struct {
	Armed  []armed
	LastID int64
	// Fired says that Strike is waiting for the nemesis to be free.
	Fired  bool
	Firing Firing
	Choice choice
	Strike proposal
}

type armed struct {
	Trigger Trigger
	Kind    timeline.Kind
	Choice  choice
}

// Triggers returns the triggers that are armed now.
func (r *Run) Triggers() []Trigger {
	var triggers []Trigger
	for _, a := range r.s.Triggers.Armed {
		triggers = append(triggers, a.Trigger)
	}
	return triggers
}

// afterStep is the condition once the step's op has completed.
func (r *Run) afterStep() condition {
	if phase := r.s.Step.Phase; phase == proposed || phase == running {
		return r.s.Condition.after(&r.s.Setup, r.s.Step.Op.expected())
	}
	return r.s.Condition
}

// arm sets triggers beside the step's own op, since a rare event usually follows that op. Rare kinds are armed most often.
func (r *Run) arm(_ choice) {
	if !r.uses(Triggers) || !r.s.Setup.Triggers {
		return
	}
	then := r.afterStep()
	strikes := slices.DeleteFunc(masked(r.choices(then, nil)), func(c choice) bool {
		_, targeted := r.reachOf(c)
		return !targeted
	})
	if len(strikes) == 0 {
		return
	}
	mayPause := slices.ContainsFunc(strikes, func(c choice) bool {
		count, _ := r.reachOf(c)
		return r.s.Setup.Faults[c.Index].Effect == Pause && (count == 1 || count == anySubset)
	})
	campaign, state := &r.campaign.s, &r.s.Triggers
	for kind := range campaign.NodeKinds.All() {
		if kind == timeline.Overflow || r.random.Float64() >= min(0.5, 0.004/campaign.Triggers.share(kind)) {
			continue
		}
		strike := r.leastTried(kind, strikes)
		state.LastID++
		state.Armed = append(state.Armed, armed{Kind: kind, Choice: strike, Trigger: Trigger{
			ID: state.LastID, Kind: campaign.Kinds.Name(kind), Nodes: r.s.Setup.Nodes,
			// A freeze is a pause in all but name, so the test must allow one unless the strike ends it.
			Freeze: mayPause || r.s.Setup.Faults[strike.Index].Effect != Partition,
		}})
	}
}

func (r *Run) leastTried(kind timeline.Kind, strikes []choice) choice {
	tried := r.campaign.s.Triggers.Tried
	best, fewest := 0, 0.0
	for i, strike := range strikes {
		if tries := float64(tried[strikeKey{kind, strike.Name}]) + r.random.Float64(); i == 0 || tries < fewest {
			best, fewest = i, tries
		}
	}
	return strikes[best]
}

// Fire takes the news that a trigger's event happened. If the trigger is still
// armed, its strike is the next decision, and the others are disarmed.
func (r *Run) Fire(firing Firing) (Strike, error) {
	node := slices.Index(r.s.Setup.Nodes, firing.Node)
	if r.s.Finished {
		return Strike{}, ErrFinished
	}
	if node < 0 {
		return Strike{}, fmt.Errorf(":node is %q; the run's nodes are %q", firing.Node, r.s.Setup.Nodes)
	}
	if err := checkTime(":time", firing.Time); err != nil {
		return Strike{}, err
	}
	state, book := &r.s.Triggers, &r.campaign.s.Triggers
	at := slices.IndexFunc(state.Armed, func(a armed) bool { return a.Trigger.ID == firing.Trigger })
	if at < 0 {
		r.recordIdleFreeze(firing)
		return Strike{}, nil
	}
	fired := state.Armed[at]
	firing.Kind = fired.Trigger.Kind
	*state = armedTriggers{
		LastID: state.LastID, Fired: true, Firing: firing, Choice: fired.Choice,
		Strike: r.opFor(fired.Choice, r.afterStep(), nil, []int{node}),
	}
	if book.Tried == nil {
		book.Tried = map[strikeKey]int{}
	}
	book.Tried[strikeKey{fired.Kind, fired.Choice.Name}]++
	effect := r.s.Setup.Faults[fired.Choice.Index].Effect
	strike := Strike{Decision: state.Strike.Decision, Hold: maxHold}
	strike.Pauses = effect == Pause && slices.Contains(r.s.Setup.victims(effect, state.Strike.Value), node)
	if effect == Partition {
		strike.Hold = min(maxHold, minHold+2*r.s.Condition[fired.Choice.Index].Took)
	}
	return strike, nil
}

// startStrike makes the strike that is waiting the next step.
func (r *Run) startStrike(view situation) bool {
	state := r.s.Triggers
	if !state.Fired {
		return false
	}
	if !r.s.Condition.allows(&r.s.Setup, state.Choice.Index) {
		r.abandonStrike()
		return false
	}
	r.s.Triggers = armedTriggers{LastID: state.LastID}
	r.s.Episode.Steps++
	r.s.Step = step{
		Phase: proposed, Op: state.Strike, Length: r.stepLength(),
		Learns: true, Features: view.Learner.Features,
		Action: r.campaign.s.Adaptive.action(choice{Group: "(strike)", Name: "strike " + state.Choice.Name}, 0),
		Record: Step{
			Trigger: &state.Firing,
			Why:     fmt.Sprintf("%s, as %s happened on %s", state.Choice.Name, state.Firing.Kind, state.Firing.Node),
		},
	}
	return true
}

// abandonStrike disarms everything, because what the triggers counted on no longer holds.
func (r *Run) abandonStrike() {
	if r.s.Triggers.Fired {
		r.recordIdleFreeze(r.s.Triggers.Firing)
	}
	if step := &r.s.Step; step.Phase == proposed && step.Record.Trigger != nil {
		r.recordIdleFreeze(*step.Record.Trigger)
	}
	r.s.Triggers = armedTriggers{LastID: r.s.Triggers.LastID}
}

// recordIdleFreeze keeps a freeze on record although no op in the history carries it.
func (r *Run) recordIdleFreeze(firing Firing) {
	if firing.Frozen {
		r.addRecord(Step{
			Start: firing.Time, Completed: firing.Time, End: firing.Time, Nodes: []string{firing.Node},
			Trigger: &firing, Why: "frozen, and released without a strike",
		})
	}
}
