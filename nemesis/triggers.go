package nemesis

import (
	"fmt"
	"slices"

	"qnemesis/internal/hold"
	"qnemesis/timeline"
)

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
	// Context is the faults that will be active.
	Context string
	// AtPeer aims the strike at the other end of the message.
	AtPeer bool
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
	state := &r.s.Triggers
	at := slices.IndexFunc(state.Armed, func(a armed) bool { return a.Trigger.ID == firing.Trigger })
	if at < 0 {
		r.recordIdleFreeze(firing)
		return Strike{}, nil
	}
	fired := state.Armed[at]
	firing.Kind = fired.Trigger.Kind
	victim := node
	if peer := slices.Index(r.s.Setup.Nodes, firing.Peer); fired.AtPeer && peer >= 0 {
		victim = peer
	}
	*state = armedTriggers{
		LastID: state.LastID, Fired: true, Firing: firing, Choice: fired.Choice,
		Strike: r.opFor(fired.Choice, r.afterStep(), nil, []int{victim}),
	}
	r.campaign.s.noteStrike(&fired, firing)
	effect := r.effectOf(fired.Choice)
	strike := Strike{Decision: state.Strike.Decision, Hold: hold.Longest}
	hit := slices.Contains(r.s.Setup.victims(effect, state.Strike.Value), node)
	strike.Pauses, strike.Kills = hit && effect == Pause, hit && effect == Kill
	if effect == Partition || victim != node {
		strike.Hold = hold.For(r.s.Condition[fired.Choice.Index].Took)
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
		Phase: proposed, Op: state.Strike,
		Learns: true, Features: view.Learner.Features,
		Action: r.campaign.s.Adaptive.action(state.Choice, 0),
		Record: Step{
			Trigger: &state.Firing,
			Why:     fmt.Sprintf("%s, as %s happened on %s", state.Choice.Name, state.Firing.Kind, state.Firing.Node),
		},
	}
	r.s.Step.Timing = r.stepTiming()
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
