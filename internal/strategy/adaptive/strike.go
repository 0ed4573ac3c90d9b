package adaptive

import (
	"fmt"
	"slices"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
	"qnemesis/timeline"
)

// strikeBook counts a campaign's strikes.
type strikeBook struct {
	Total int               `cbor:"total"`
	Tried map[strikeKey]int `cbor:"tried"`
	// LateSources are the sources of events that could not freeze their node, the last time that one was asked to.
	LateSources map[string]bool `cbor:"late-sources"`
}

// strikeKey is a kind of event with a fault, at some level of detail.
type strikeKey struct {
	Kind    timeline.Kind `cbor:"kind"`
	Fault   string        `cbor:"fault"`
	Context string        `cbor:"context"`
}

// keys are the strike by its kind of fault, by its spec, and by the faults that were active.
func (a *armed) keys() (group, spec, context strikeKey) {
	return strikeKey{a.Kind, a.Choice.Group, ""}, strikeKey{a.Kind, a.Choice.Name, ""}, strikeKey{a.Kind, a.Choice.Group, a.Context}
}

func (b *strikeBook) note(a *armed, firing protocol.Firing) {
	b.Total++
	if a.Trigger.Freeze {
		b.LateSources[signal.SourceOf(a.Trigger.Kind)] = !firing.Frozen
	}
	group, spec, context := a.keys()
	for _, key := range [...]strikeKey{{Kind: a.Kind}, group, spec, context} {
		b.Tried[key]++
	}
}

// Strike disarms the other triggers, if the firing's is still armed.
func (p *planner) Strike(v strategy.View, firing protocol.Firing) strategy.Strike {
	at := slices.IndexFunc(p.s.Armed, func(a armed) bool { return a.Trigger.ID == firing.Trigger })
	if at < 0 {
		return strategy.Strike{Triggers: p.triggers()}
	}
	fired, now := p.s.Armed[at], v.Faults().Condition()
	p.s.Armed, p.s.Fired = nil, fired.Choice
	p.campaign.strikes.note(&fired, firing)
	victim := firing.Node
	if fired.AtPeer && slices.Contains(now.Nodes, firing.Peer) {
		victim = firing.Peer
	}
	aim := p.aimAt([]int{slices.Index(now.Nodes, victim)})
	strike := strategy.Strike{Op: strategy.Expected(v).Propose(fired.Choice, nil, aim, p.steps.Random), Hold: fault.LongestHold}
	if now.Faults[fired.Choice.Index].Effect == protocol.Partition || victim != firing.Node {
		strike.Hold = fault.HoldFor(now.Took(fired.Choice.Index))
	}
	return strike
}

// strike makes a move of the strike that is waiting.
func (p *planner) strike(v strategy.View, now situation, pending strategy.Pending) episode.Move {
	p.steps.CountStrike()
	p.s.Lesson = &lesson{now.Features, p.campaign.learned.action(p.s.Fired, anywhere, 0)}
	window, _ := p.window(v, v.Faults().Condition().After(&pending.Op))
	return episode.Move{Window: window, Step: strategy.Step{
		Op: &pending.Op, Trigger: &pending.Firing,
		Why: fmt.Sprintf("%s, as %s happened on %s", p.s.Fired.Name, pending.Firing.Kind, pending.Firing.Node),
	}}
}

func (p *planner) noteOwnOp(step *strategy.Progress, op fault.Outcome) {
	if step.Record.Trigger != nil && op.Landed() {
		p.s.Strikes++
	}
	if op.Completed-op.Invoked <= params.slowOp {
		delete(p.s.SlowOffers, op.F)
	} else if step.Op.Offer != fault.NotOffered && len(p.s.SlowOffers) < protocol.MaxFaults {
		p.s.SlowOffers[op.F] = true
	}
}
