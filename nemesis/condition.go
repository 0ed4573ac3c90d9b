package nemesis

import (
	"slices"
	"strconv"
	"time"

	"qnemesis/edn"
)

// maxUndoFailures is how often in a row healing may fail before an episode stops insisting on it.
const maxUndoFailures = 3

// condition is which faults of the catalogue are active. It is read from the history, whoever chose them.
type condition []faultCondition

type faultCondition struct {
	Active       bool
	Nodes        []int
	UndoFailures int
	// Took is how long the fault's last op took.
	Took time.Duration
}

// nemesisOp is an invocation with its completion.
type nemesisOp struct {
	F                  string
	Value, Result      edn.Value
	Decision           int64
	Invoked, Completed time.Duration
	Failed             bool
}

// apply takes a completed op, and returns the nodes that it hit or healed. A
// fault that failed may have half happened, so it counts as active too.
func (c condition) apply(setup *Setup, op nemesisOp) []int {
	if i := setup.faultNamed(op.F); i >= 0 {
		fault := &setup.Faults[i]
		hit := setup.victims(fault.Effect, op.Result)
		if len(hit) == 0 {
			hit = setup.victims(fault.Effect, op.Value)
		}
		c[i].Took = op.Completed - op.Invoked
		if fault.Undo != nil {
			c[i].Active, c[i].Nodes = true, union(c[i].Nodes, hit)
		}
		return hit
	}
	touched := setup.nodesIn(op.Value)
	for i := range setup.Faults {
		if setup.Faults[i].undoneBy(op.F) && c[i].Active {
			touched = union(touched, c[i].Nodes)
			c[i].undo(setup, &setup.Faults[i], op)
		}
	}
	if len(touched) == 0 {
		return setup.nodesIn(op.Result)
	}
	return touched
}

func (f *faultCondition) undo(setup *Setup, fault *Fault, op nemesisOp) {
	if op.Failed {
		f.UndoFailures++
		return
	}
	var left []int
	// An undo that names nodes of its own accord heals only those.
	if named := setup.nodesIn(op.Value); len(named) > 0 && op.Value.String() != fault.Undo.Value.String() {
		left = slices.DeleteFunc(slices.Clone(f.Nodes), func(node int) bool { return slices.Contains(named, node) })
	}
	*f = faultCondition{Active: len(left) > 0, Nodes: left, Took: f.Took}
}

// after returns the condition once op has succeeded.
func (c condition) after(setup *Setup, op nemesisOp) condition {
	next := slices.Clone(c)
	next.apply(setup, op)
	return next
}

// allows reports whether the test's own generator could inject a fault now:
// it heals before it repeats a fault, or another that heals the same way.
func (c condition) allows(setup *Setup, fault int) bool {
	undo := setup.Faults[fault].Undo
	for i := range c {
		if c[i].Active && undo != nil && setup.Faults[i].undoneBy(undo.F.Name()) {
			return false
		}
	}
	return true
}

// suffering returns the nodes under an effect.
func (c condition) suffering(setup *Setup, effect Effect) []int {
	var nodes []int
	for i := range c {
		if c[i].Active && setup.Faults[i].Effect == effect {
			nodes = union(nodes, c[i].Nodes)
		}
	}
	return nodes
}

// impaired returns the nodes that are down, paused or cut off. A partition
// that hits every node alike, as a ring does, cuts none of them off.
func (c condition) impaired(setup *Setup) []int {
	nodes := union(c.suffering(setup, Kill), c.suffering(setup, Pause))
	if cut := c.suffering(setup, Partition); len(cut) < len(setup.Nodes) {
		return union(nodes, cut)
	}
	return nodes
}

func (c condition) leavesMajority(setup *Setup) bool {
	return 2*len(c.impaired(setup)) < len(setup.Nodes)
}

// describe names each active fault with the number of nodes that it holds.
func (c condition) describe(setup *Setup) []string {
	var active []string
	for i := range c {
		if c[i].Active {
			active = append(active, setup.Faults[i].F.Name()+" "+strconv.Itoa(len(c[i].Nodes)))
		}
	}
	return active
}

func (c condition) healed() bool {
	return !slices.ContainsFunc(c, func(f faultCondition) bool { return f.Active })
}

func union(a, b []int) []int {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}
