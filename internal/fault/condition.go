package fault

import (
	"slices"
	"strconv"
	"time"

	"qnemesis/internal/protocol"
)

// Condition is which faults of a catalogue are active. Its exported methods change nothing.
type Condition struct {
	*Catalogue
	standing []standing
}

type standing struct {
	Active bool  `cbor:"active"`
	Nodes  []int `cbor:"nodes"`
	// UndoFailed says that the last op for the fault was an undo that failed.
	UndoFailed bool `cbor:"undo-failed"`
	// Took is how long the fault's last op took.
	Took time.Duration `cbor:"took"`
}

// apply takes a completed op, and returns the nodes that it hit or healed. A
// fault that failed may have half happened, so it counts as active too.
func (c Condition) apply(op Op, ineffective bool) []int {
	if i := c.Position(op.F); i >= 0 {
		fault, state := &c.Faults[i], &c.standing[i]
		hit := c.Victims(fault.Effect, op.Result)
		if len(hit) == 0 {
			hit = c.Victims(fault.Effect, op.Value)
		}
		if ineffective {
			// It hit nobody, though the test's generator still wants it healed.
			hit = nil
		}
		state.Took, state.UndoFailed = op.Completed-op.Invoked, false
		if fault.Undo != nil {
			state.Active, state.Nodes = true, union(state.Nodes, hit)
		}
		return hit
	}
	touched := c.NodesIn(op.Value)
	for i := range c.Faults {
		if c.Undoes(op.F, i) && c.standing[i].Active {
			touched = union(touched, c.standing[i].Nodes)
			c.undo(i, op)
		}
	}
	if len(touched) == 0 {
		return c.NodesIn(op.Result)
	}
	return touched
}

func (c Condition) undo(fault int, op Op) {
	state := &c.standing[fault]
	if op.Failed {
		state.UndoFailed = true
		return
	}
	var left []int
	// An undo that names nodes of its own accord heals only those.
	if named := c.NodesIn(op.Value); len(named) > 0 && op.Value.String() != c.Faults[fault].Undo.Value.String() {
		left = slices.DeleteFunc(slices.Clone(state.Nodes), func(node int) bool { return slices.Contains(named, node) })
	}
	*state = standing{Active: len(left) > 0, Nodes: left, Took: state.Took}
}

// After returns the condition once a proposal has succeeded. With nil it is the same.
func (c Condition) After(p *Proposal) Condition {
	if p != nil {
		c.standing = slices.Clone(c.standing)
		c.apply(Op{F: p.F.Name(), Value: p.Value}, false)
	}
	return c
}

// Mended returns the condition once every fault has been healed.
func (c Condition) Mended() Condition {
	return Condition{c.Catalogue, make([]standing, len(c.standing))}
}

// Active reports whether a fault is in force.
func (c Condition) Active(fault int) bool { return c.standing[fault].Active }

// Took returns how long a fault's last op took.
func (c Condition) Took(fault int) time.Duration { return c.standing[fault].Took }

// Ready reports whether a fault has been healed, and so has every other that heals the same way.
func (c Condition) Ready(fault int) bool {
	undo := c.Faults[fault].Undo
	for i, state := range c.standing {
		if undo != nil && state.Active && c.Undoes(undo.F.Name(), i) {
			return false
		}
	}
	return true
}

// Suffering returns the nodes under an effect.
func (c Condition) Suffering(effect protocol.Effect) []int {
	var nodes []int
	for i, state := range c.standing {
		if state.Active && c.Faults[i].Effect == effect {
			nodes = union(nodes, state.Nodes)
		}
	}
	return nodes
}

// Stopped returns the nodes that are down or paused.
func (c Condition) Stopped() []int {
	return union(c.Suffering(protocol.Kill), c.Suffering(protocol.Pause))
}

// Impaired returns the nodes that are stopped or cut off. A partition
// that hits every node alike, as a ring does, cuts none of them off.
func (c Condition) Impaired() []int {
	if cut := c.Suffering(protocol.Partition); len(cut) < len(c.Nodes) {
		return union(c.Stopped(), cut)
	}
	return c.Stopped()
}

// LeavesMajority reports whether most nodes are unimpaired.
func (c Condition) LeavesMajority() bool { return 2*len(c.Impaired()) < len(c.Nodes) }

// Describe names each active fault with the number of nodes that it holds.
func (c Condition) Describe() []string {
	var active []string
	for i, state := range c.standing {
		if state.Active {
			active = append(active, c.Faults[i].F.Name()+" "+strconv.Itoa(len(state.Nodes)))
		}
	}
	return active
}

// Healed reports whether no fault of the catalogue is active.
func (c Condition) Healed() bool {
	return !slices.ContainsFunc(c.standing, func(state standing) bool { return state.Active })
}
