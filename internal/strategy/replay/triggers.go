package replay

import (
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// A trigger's id is its op's position, plus one, in the low bits.
const positionBits = 32

func (p *Player) awaitsEvent() bool {
	return p.canArm && p.s.Next < len(p.s.Script.Ops) && p.s.Script.Ops[p.s.Next].On != nil && p.s.Fired == nil
}

// arm sets the triggers that are due, and returns when the next will be.
func (p *Player) arm(now time.Duration) time.Duration {
	for len(p.s.Freezes) > 0 && p.due(p.s.Freezes[0])+params.lookahead < now {
		p.s.Freezes = p.s.Freezes[1:]
	}
	p.s.Armed = nil
	wake := now + Patience
	// A trigger is armed just before its time, so as not to miss an event at that very moment.
	armIfDue := func(position int) bool {
		due := p.due(position) - 1
		if due > now && (p.s.Given == nil || due > now+params.lookahead) {
			wake = min(wake, due)
			return false
		}
		p.s.Armed = append(p.s.Armed, p.trigger(position))
		return true
	}
	if p.awaitsEvent() {
		armIfDue(p.s.Next)
	}
	for _, position := range p.s.Freezes {
		if !armIfDue(position) {
			break
		}
	}
	return wake
}

func (p *Player) trigger(position int) protocol.Trigger {
	on, nodes := p.s.Script.Ops[position].On, p.test.Nodes
	if on.Node != "" {
		nodes = []string{on.Node}
	}
	return protocol.Trigger{
		ID: p.s.Misfires<<positionBits | int64(position+1), Kind: on.Kind, Nodes: nodes, Freeze: on.Freeze, After: on.After, Within: on.Within,
	}
}

func positionOf(trigger int64) int { return int(trigger&(1<<positionBits-1)) - 1 }

// Strike makes the next op a strike, if this is the event that it waits for.
func (p *Player) Strike(_ strategy.View, firing protocol.Firing) strategy.Strike {
	position := positionOf(firing.Trigger)
	p.s.Armed = slices.DeleteFunc(slices.Clone(p.s.Armed), func(t protocol.Trigger) bool { return t.ID == firing.Trigger })
	strike, freeze := strategy.Strike{Triggers: p.s.Armed}, slices.Index(p.s.Freezes, position)
	switch {
	case freeze < 0 && (position != p.s.Next || !p.awaitsEvent()):
	case firing.Time < p.due(position):
		// Ids stay small enough for JSON's readers.
		p.s.Misfires = (p.s.Misfires + 1) % (1 << 20)
	case freeze >= 0:
		p.s.Freezes = slices.Delete(p.s.Freezes, freeze, freeze+1)
	default:
		p.s.Slip += firing.Time - p.due(position)
		p.s.Fired = &firing
		strike.Op, strike.Hold = new(p.proposal(p.s.Script.Ops[position])), fault.LongestHold
		// A node that runs on afterwards is held only for about as long as the op takes.
		if p.test.Stops(strike.Op, firing.Node) == "" {
			strike.Hold = fault.HoldFor(p.s.Took[strike.Op.F.Name()])
		}
	}
	return strike
}
