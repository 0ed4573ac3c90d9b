package engine

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
)

// afterRefusal is how soon a strategy is asked again when its op was illegal, or the test would take none.
const afterRefusal = 100 * time.Millisecond

// Next returns the next fault, or when to ask again. It gives the same decision
// until an op that carries it appears in the history, or the request declines it.
func (r *Run) Next(request protocol.Request) (protocol.Decision, error) {
	if r.finished() {
		return protocol.Decision{}, ErrFinished
	}
	if err := protocol.CheckRequest(request); err != nil {
		return protocol.Decision{}, err
	}
	r.catchUp(request)
	if r.steps.recall != nil {
		r.steps.recall.answers++
		return protocol.Decision{}, nil
	}
	if request.Resting {
		// No strike could follow a freeze.
		r.steps.arm(nil)
		return protocol.Decision{WaitUntil: r.s.Now + afterRefusal}, nil
	}
	request.Offers = slices.Clone(request.Offers)
	for i, offer := range request.Offers {
		request.Offers[i].Heals = r.faults.Heals(offer.F.Name())
	}
	plan := r.planner.Plan(view{r}, request)
	r.warn(plan.Warnings...)
	if plan.Step != nil && !r.begin(plan, request.Offers) {
		return protocol.Decision{WaitUntil: r.s.Now + afterRefusal}, nil
	}
	r.arm(plan.Triggers)
	return r.decision(plan, request.Time), nil
}

// catchUp takes what a request tells of the test.
func (r *Run) catchUp(request protocol.Request) {
	r.moveTo(request.Time)
	r.faults.NoteOffers(request.Offers)
	if op, overdue := r.faults.GiveUp(r.s.Now); overdue {
		r.nemesisCompleted(op)
		r.signals.Flush()
	}
	if step := &r.steps.Current; step.Phase == strategy.Proposed && request.Declined == step.Op.Decision {
		r.drop(strategy.Dropped{Refused: true})
	}
	r.advance(view{r}.Horizon())
}

// begin ends the step in progress and begins the plan's, unless that is illegal.
func (r *Run) begin(plan strategy.Plan, offers []protocol.Offer) (begun bool) {
	if !(view{r}).Free() {
		r.warn("the strategy planned a step before the last had run, and it was left out")
		return false
	}
	if r.steps.Current.Phase == strategy.Observing {
		if r.steps.Pending != nil {
			// A strike closes the window at once, so only the events that have had time to come are due.
			plan.Score.Through = min(plan.Score.Through, r.s.Now-signal.Patience)
		}
		r.signals.Scored(plan.Score.Through)
		r.recordStep(plan.Score.Reward)
	}
	op := plan.Step.Op
	if pending := r.steps.Pending; op != nil && pending != nil && op.Decision == pending.Op.Decision {
		r.steps.Pending = nil
	}
	r.steps.abandonStrike()
	r.steps.begin(plan.Step, r.s.Now)
	if op == nil {
		return true
	}
	err := r.faults.Condition().Check(op, offers)
	if err != nil {
		r.warn(fmt.Sprintf("%v %.200v was left out, as the test could not have chosen it just then: %v", op.F, op.Value, err))
		r.drop(strategy.Dropped{Refused: true})
	}
	return err == nil
}

func (r *Run) arm(triggers []protocol.Trigger) {
	if !r.s.Setup.After {
		// Such a client would pass over the condition, and fire too soon.
		triggers = slices.DeleteFunc(slices.Clone(triggers), func(t protocol.Trigger) bool { return t.After != "" })
	}
	if r.s.Setup.Triggers {
		r.steps.arm(triggers)
	}
}

func (r *Run) decision(plan strategy.Plan, asked time.Duration) protocol.Decision {
	decision, step := protocol.Decision{Triggers: r.Triggers(), Speed: plan.Speed, Prefer: plan.Prefer}, &r.steps.Current
	if step.Phase != strategy.Proposed {
		decision.WaitUntil = max(plan.Wake, asked+1)
		return decision
	}
	step.Op.At = min(step.Op.At, asked)
	op := *step.Op
	decision.At = &op.At
	decision.Op = &protocol.Op{Type: edn.Keyword("info"), F: op.F, Decision: op.Decision, Trigger: step.Record.Trigger}
	if op.HasValue {
		decision.Op.Value = &op.Value
	}
	if op.Offer != fault.NotOffered {
		decision.Offer = &op.Offer
	}
	return decision
}

// drop ends the step without a score, and disarms the triggers that counted on it.
func (r *Run) drop(why strategy.Dropped) {
	r.steps.abandonStrike()
	if step := &r.steps.Current; step.Phase == strategy.Proposed && step.Record.Trigger != nil {
		r.steps.addIdleFreeze(*step.Record.Trigger)
	}
	r.recordStep(0)
	r.steps.disarm()
	r.tell(why)
}

// disown is drop for a step that may be running: its op then completes as another's.
func (r *Run) disown() {
	if r.steps.Current.Phase == strategy.Running {
		r.steps.Current = strategy.Progress{}
	}
	r.drop(strategy.Dropped{})
}

// recordStep ends the step. Only one whose op was never invoked leaves no record.
func (r *Run) recordStep(reward float64) {
	step := &r.steps.Current
	if step.Phase == strategy.Running {
		busy, _ := r.faults.Busy()
		step.Record.Decision, step.Record.F, step.Record.Value = busy.Decision, busy.F, busy.Value.String()
		step.Record.Completed, step.Record.Heals = r.s.Now, r.faults.Heals(busy.F) || r.faults.Idle(busy.F)
	}
	if step.Phase == strategy.Running || step.Phase == strategy.Observing {
		r.steps.close(max(r.s.Now, r.s.LastOp), reward)
	}
	*step = strategy.Progress{}
}

// Triggers returns the triggers that are armed now.
func (r *Run) Triggers() []protocol.Trigger { return slices.Clone(r.steps.Armed) }

// Fire takes the news that a trigger's event happened. If that brings a strike, it is the next decision.
func (r *Run) Fire(firing protocol.Firing) (protocol.Strike, error) {
	if r.finished() {
		return protocol.Strike{}, ErrFinished
	}
	if _, err := r.nodeNamed(firing.Node); err != nil {
		return protocol.Strike{}, err
	}
	if err := protocol.CheckTime(":time", firing.Time); err != nil {
		return protocol.Strike{}, err
	}
	if r.steps.recall != nil {
		r.steps.recall.noteFiring(firing)
		return protocol.Strike{}, nil
	}
	if i := slices.IndexFunc(r.steps.Armed, func(t protocol.Trigger) bool { return t.ID == firing.Trigger }); i >= 0 {
		armed := r.steps.Armed[i]
		firing.Kind, firing.After, firing.Within = armed.Kind, armed.After, armed.Within
	}
	strike := r.planner.Strike(view{r}, firing)
	r.arm(strike.Triggers)
	if strike.Op == nil {
		r.steps.addIdleFreeze(firing)
		return protocol.Strike{}, nil
	}
	r.steps.abandonStrike()
	r.steps.number(strike.Op, r.s.Now)
	r.steps.Pending = &strategy.Pending{Op: *strike.Op, Firing: firing}
	stops := r.faults.Condition().Stops(strike.Op, firing.Node)
	return protocol.Strike{
		Decision: strike.Op.Decision, Hold: min(strike.Hold, fault.LongestHold), Pauses: stops == protocol.Pause, Kills: stops == protocol.Kill,
	}, nil
}
