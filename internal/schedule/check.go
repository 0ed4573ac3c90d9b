package schedule

import (
	"errors"
	"fmt"
	"slices"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

const primaries = "primaries"

// Checked returns the schedule with healing added for whatever it leaves
// active, or an error if the test's own generator could not have produced it.
func (s Schedule) Checked(test nemesis.Setup) (Schedule, error) {
	s.Ops = slices.Clone(s.Ops)
	var owed []Op
	for i := range s.Ops {
		op := &s.Ops[i]
		if err := op.check(test); err != nil {
			return s, op.blame(i, err)
		}
		op.respell(test)
		owed = slices.DeleteFunc(owed, func(undo Op) bool { return undo.F.Name() == op.F.Name() })
		fault := faultNamed(test, op.F)
		if fault == nil || fault.Undo == nil {
			continue
		}
		if slices.ContainsFunc(owed, func(undo Op) bool { return undo.F.Name() == fault.Undo.F.Name() }) {
			return s, op.blame(i, fmt.Errorf("the test doesn't allow %v again before %v", op.F, fault.Undo.F))
		}
		owed = append(owed, Op{At: s.Until, F: fault.Undo.F, Value: fault.Undo.Value})
	}
	s.Ops = append(s.Ops, owed...)
	return s, nil
}

func (o Op) check(test nemesis.Setup) error {
	if err := o.checkEvent(test); err != nil {
		return err
	}
	switch fault, undo := faultNamed(test, o.F), undoNamed(test, o.F); {
	case o.onlyFreezes():
	case o.Offered != (fault == nil && undo == nil):
		return fmt.Errorf("the test's catalogue is %v; other ops, and only those, need :offered? true, and this is %v", catalogue(test), o.F)
	case undo != nil && !o.Value.IsZero() && o.Value.Name() != undo.Value.Name():
		return fmt.Errorf("the test's %v has the value %v, not %v", o.F, undo.Value, o.Value)
	case fault != nil && !allows(test, fault, o.Value):
		return fmt.Errorf("the test doesn't allow %v of %v: its values are %v, on the nodes %v", o.F, o.Value, fault.Values, test.Nodes)
	}
	return nil
}

// respell writes an op as its test does, since people write "kill" for :kill, and n1 for "n1".
func (o *Op) respell(test nemesis.Setup) {
	if undo := undoNamed(test, o.F); undo != nil {
		o.F, o.Value = undo.F, undo.Value
	} else if fault := faultNamed(test, o.F); fault != nil {
		o.F = fault.F
		if i := slices.IndexFunc(fault.Values, func(spec edn.Value) bool { return spec.Name() == o.Value.Name() }); i >= 0 {
			o.Value = fault.Values[i]
		} else {
			o.Value = RenameNodes(test, o.Value, func(node string) string { return node })
		}
	}
}

// RenameNodes returns a value with each node in it renamed, and written as a string.
func RenameNodes(test nemesis.Setup, value edn.Value, rename func(string) string) edn.Value {
	if len(value.Items) == 0 && slices.Contains(test.Nodes, value.Text) {
		return edn.String(rename(value.Text))
	}
	value.Items = slices.Clone(value.Items)
	for i, item := range value.Items {
		value.Items[i] = RenameNodes(test, item, rename)
	}
	return value
}

func (o Op) checkEvent(test nemesis.Setup) error {
	if o.On == nil {
		return nil
	}
	if o.On.Node != "" && !slices.Contains(test.Nodes, o.On.Node) {
		return fmt.Errorf("%q is not one of the nodes %v", o.On.Node, test.Nodes)
	}
	stops := func(f nemesis.Fault) bool { return f.Does() == nemesis.Pause || f.Does() == nemesis.Kill }
	if o.On.Freeze && !slices.ContainsFunc(test.Faults, stops) {
		return errors.New("a freeze stops a node, and the test allows neither pauses nor kills")
	}
	return nil
}

func catalogue(test nemesis.Setup) (fs []edn.Value) {
	for _, fault := range test.Faults {
		if fs = append(fs, fault.F); fault.Undo != nil {
			fs = append(fs, fault.Undo.F)
		}
	}
	return fs
}

func faultNamed(test nemesis.Setup, f edn.Value) *nemesis.Fault {
	for i := range test.Faults {
		if test.Faults[i].F.Name() == f.Name() {
			return &test.Faults[i]
		}
	}
	return nil
}

func undoNamed(test nemesis.Setup, f edn.Value) *nemesis.Undo {
	for _, fault := range test.Faults {
		if fault.Undo != nil && fault.Undo.F.Name() == f.Name() {
			return fault.Undo
		}
	}
	return nil
}

// allows reports whether a value is one of a fault's own, or what Jepsen could make of one.
func allows(test nemesis.Setup, fault *nemesis.Fault, value edn.Value) bool {
	if len(fault.Values) == 0 {
		return value.IsZero()
	}
	return slices.ContainsFunc(fault.Values, func(spec edn.Value) bool {
		switch effect := fault.Does(); {
		case spec.Name() == value.Name():
			return true
		case effect == nemesis.Partition:
			return isPartition(spec.Name(), test.Nodes, value)
		default:
			return effect != "" && isNodeList(spec.Name(), test.Nodes, value)
		}
	})
}

// namesIn returns a collection's nodes, sorted, and whether it holds only distinct nodes.
func namesIn(nodes []string, list edn.Value) (names []string, ok bool) {
	for _, item := range list.Items {
		if !slices.Contains(nodes, item.Name()) || slices.Contains(names, item.Name()) {
			return nil, false
		}
		names = append(names, item.Name())
	}
	slices.Sort(names)
	return names, list.Kind == edn.KindVector || list.Kind == edn.KindList || list.Kind == edn.KindSet
}

func isNodeList(spec string, nodes []string, value edn.Value) bool {
	names, ok := namesIn(nodes, value)
	n := len(nodes)
	sizes := map[string]int{"one": 1, "minority-third": (n - 1) / 3, "minority": n / 2, "majority": n/2 + 1, "all": n, "nil": max(1, len(names))}
	size, known := sizes[spec]
	return ok && known && size == len(names)
}

// grudge maps each node to the sorted nodes whose packets it drops.
type grudge map[string][]string

func isPartition(spec string, nodes []string, value edn.Value) bool {
	if value.Kind != edn.KindMap {
		return false
	}
	drops, n := grudge{}, len(nodes)
	for entry := range slices.Chunk(value.Items, 2) {
		node := entry[0].Name()
		dropped, ok := namesIn(nodes, entry[1])
		if !ok || !slices.Contains(nodes, node) || slices.Contains(dropped, node) {
			return false
		}
		drops[node] = dropped
	}
	if spec == "majorities-ring" {
		return drops.isRing(nodes)
	}
	size, known := map[string]int{"one": 1, "minority-third": (n - 1) / 3, "majority": n / 2}[spec]
	return known && drops.isSplit(nodes, size)
}

// isSplit reports whether size nodes and the rest are cut off from each other.
func (g grudge) isSplit(nodes []string, size int) bool {
	far := g[nodes[0]]
	for _, a := range nodes {
		for _, b := range nodes {
			if apart := slices.Contains(far, a) != slices.Contains(far, b); apart != slices.Contains(g[a], b) {
				return false
			}
		}
	}
	return len(far) == size || len(far) == len(nodes)-size
}

// isRing reports whether each node hears, and is heard by, a bare majority.
// Jepsen's ring is that shape only up to five nodes.
func (g grudge) isRing(nodes []string) bool {
	majority, dropped := len(nodes)/2+1, map[string]int{}
	for _, a := range nodes {
		for _, b := range g[a] {
			if dropped[b]++; majority%2 == 1 && !slices.Contains(g[b], a) {
				return false
			}
		}
	}
	uneven := func(node string) bool { return len(g[node]) != len(nodes)-majority || dropped[node] != len(g[node]) }
	return len(nodes) <= 5 && !slices.ContainsFunc(nodes, uneven)
}

// AtPrimaries returns the op aimed at whoever leads, if it hits one node and the test allows that.
func (o Op) AtPrimaries(test nemesis.Setup) Op {
	fault, leader := faultNamed(test, o.F), edn.Keyword(primaries)
	single := isNodeList("one", test.Nodes, o.Value) || isPartition("one", test.Nodes, o.Value)
	if fault != nil && o.On == nil && single && allows(test, fault, leader) {
		o.Value = leader
	}
	return o
}
