package schedule

import (
	"slices"
	"time"

	"qnemesis/internal/hold"
	"qnemesis/nemesis"
)

// A trigger's id is its op's position, plus one, in the low bits.
const positionBits = 32

func (p *Player) awaitsEvent() bool {
	return p.test.Triggers && p.next < len(p.ops) && p.ops[p.next].On != nil && p.fired == nil
}

// arm sets the triggers that are due, and returns when the next will be.
func (p *Player) arm(now time.Duration) time.Duration {
	for len(p.freezes) > 0 && p.due(p.freezes[0])+lookahead < now {
		p.freezes = p.freezes[1:]
	}
	p.armed = nil
	wake := now + Patience
	// A trigger is armed just before its time, so as not to miss an event at that very moment.
	armIfDue := func(position int) bool {
		due := p.due(position) - 1
		if due > now && (p.phase == free || due > now+lookahead) {
			wake = min(wake, due)
			return false
		}
		p.armed = append(p.armed, p.trigger(position))
		return true
	}
	if p.awaitsEvent() {
		armIfDue(p.next)
	}
	for _, position := range p.freezes {
		if !armIfDue(position) {
			break
		}
	}
	return wake
}

func (p *Player) trigger(position int) nemesis.Trigger {
	on, nodes := p.ops[position].On, p.test.Nodes
	if on.Node != "" {
		nodes = []string{on.Node}
	}
	return nemesis.Trigger{ID: p.misfires<<positionBits | int64(position+1), Kind: on.Kind, Nodes: nodes, Freeze: on.Freeze}
}

func positionOf(trigger int64) int { return int(trigger&(1<<positionBits-1)) - 1 }

// Triggers are the triggers that are armed now.
func (p *Player) Triggers() []nemesis.Trigger { return p.armed }

// Fire makes a strike the next op, if this is the event that it waits for.
func (p *Player) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	position := positionOf(firing.Trigger)
	p.armed = slices.DeleteFunc(slices.Clone(p.armed), func(t nemesis.Trigger) bool { return t.ID == firing.Trigger })
	freeze := slices.Index(p.freezes, position)
	switch {
	case freeze < 0 && (position != p.next || !p.awaitsEvent()):
	case firing.Time < p.due(position):
		// Ids stay small enough for JSON's readers.
		p.misfires = (p.misfires + 1) % (1 << 20)
	case freeze >= 0:
		p.freezes = slices.Delete(p.freezes, freeze, freeze+1)
	default:
		p.slip += firing.Time - p.due(position)
		p.fired = &firing
		return p.strike(position, firing.Node), nil
	}
	return nemesis.Strike{}, nil
}

// strike tells the agent what is to become of the node that it froze. One that
// runs on afterwards is held only for about as long as the op takes.
func (p *Player) strike(position int, node string) nemesis.Strike {
	op, strike := p.ops[position], nemesis.Strike{Decision: int64(position + 1), Hold: hold.Longest}
	named, _ := namesIn(p.test.Nodes, op.Value)
	if fault := faultNamed(p.test, op.F); fault != nil && (op.Value.Name() == "all" || slices.Contains(named, node)) {
		strike.Pauses, strike.Kills = fault.Does() == nemesis.Pause, fault.Does() == nemesis.Kill
	}
	if !strike.Pauses && !strike.Kills {
		strike.Hold = hold.For(p.took[op.F.Name()])
	}
	return strike
}
