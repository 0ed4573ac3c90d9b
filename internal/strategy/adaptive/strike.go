package adaptive

import (
	"fmt"
	"slices"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
)

// Strike disarms the other triggers, if the firing's is still armed.
func (p *planner) Strike(v strategy.View, firing protocol.Firing) strategy.Strike {
	at := slices.IndexFunc(p.s.Armed, func(a armed) bool { return a.Trigger.ID == firing.Trigger })
	if at < 0 {
		return strategy.Strike{Triggers: p.triggers()}
	}
	fired, now := p.s.Armed[at], v.Faults().Condition()
	p.s.Armed, p.s.Fired = nil, fired
	p.campaign.atlas.noteStrike(fired, firing)
	if s := p.campaign.atlas.find(fired.Spot); s != nil {
		p.arrive(s.Occasion)
	}
	own, choice := slices.Index(now.Nodes, firing.Node), fired.Blow.Choice
	victims := []int{own}
	if fired.Blow.Elsewhere {
		victims = slices.DeleteFunc(p.preferredBy(atBusiest), func(node int) bool { return node == own })
	}
	strike := strategy.Strike{Op: strategy.Expected(v).Propose(choice, nil, p.aimAt(victims), p.steps.Random), Hold: fault.LongestHold}
	if now.Faults[choice.Index].Effect == protocol.Partition || fired.Blow.Elsewhere {
		strike.Hold = fault.HoldFor(now.Took(choice.Index))
	}
	return strike
}

func (a *atlas) noteStrike(fired armed, firing protocol.Firing) {
	if fired.Trigger.Freeze {
		a.LateSources[signal.SourceOf(fired.Trigger.Kind)] = !firing.Frozen
	}
	for _, key := range slices.Compact([]spotKey{fired.Spot, {alone, fired.Spot.Kind}}) {
		if s := a.find(key); s != nil {
			s.Tried = append(s.Tried, make([]float64, len(a.Blows)-len(s.Tried))...)
			s.Tried[fired.Blow.Number]++
			s.Tries++
		}
	}
}

// strike makes a move of the strike that is waiting. What follows is the strike's own lesson.
func (p *planner) strike(t turn, pending strategy.Pending) episode.Move {
	p.steps.CountStrike()
	fired, choice := p.s.Fired, p.s.Fired.Blow.Choice
	// A kill does its work as the node comes back, and no other can strike until then.
	now := t.Faults().Condition()
	effect := effectOf(now, choice)
	length := p.sideLength(t, effect, effect == protocol.Kill || stopsCluster(now, choice, anywhere))
	if !p.inRound() {
		p.takeScale(scaleOf(length))
		p.s.Struck = true
		p.lead(t, length)
	}
	if s := p.campaign.atlas.find(fired.Spot); s != nil {
		p.s.Lesson = &lesson{Features: s.Features, Action: fired.Blow.Action, Fresh: true}
		if effect == protocol.Kill && !fired.Blow.Elsewhere {
			p.stay(t, s, length)
		}
	}
	p.s.Starting = &leg{Group: choice.Group, Name: choice.Name, Aim: sparingBusiest, Length: length}
	why := fmt.Sprintf("%s for %s, as %s happened on %s", choice.Name, rounded(length), pending.Firing.Kind, pending.Firing.Node)
	if after := fired.Trigger.After; after != "" {
		why += " after " + after
	}
	return episode.Move{Step: strategy.Step{Op: &pending.Op, Trigger: &pending.Firing, Why: why}}
}

// noteForStrikes takes the op of a step. One that waited for a frozen node says nothing of its own speed.
func (p *planner) noteForStrikes(v strategy.View, op fault.Outcome) {
	step := v.Step()
	if op.Completed-op.Invoked <= params.timer {
		delete(p.s.SlowOffers, op.F)
	} else if step.Op.Offer != fault.NotOffered && v.Pending() == nil && len(p.s.SlowOffers) < protocol.MaxFaults {
		p.s.SlowOffers[op.F] = true
	}
}
