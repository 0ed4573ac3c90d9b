package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/nemesis"
)

// Primaries is the spec for whichever nodes lead.
const Primaries = "primaries"

// Checked returns the schedule with healing added for whatever it leaves
// active, or an error if the test's own generator could not have produced it.
func (s Schedule) Checked(setup nemesis.Setup) (Schedule, error) {
	s.Ops = slices.Clone(s.Ops)
	test := fault.CatalogueOf(setup)
	var owed []*nemesis.Fault
	for i := range s.Ops {
		op := &s.Ops[i]
		if err := cmp.Or(checkEvent(op.On, test), checkPast(op.On, setup), checkOp(*op, test)); err != nil {
			return s, s.blame(i, err)
		}
		respell(op, test)
		owed = slices.DeleteFunc(owed, func(active *nemesis.Fault) bool { return active.Undo.F.Name() == op.F.Name() })
		listed := test.Fault(op.F.Name())
		if listed == nil || listed.Undo == nil {
			continue
		}
		if slices.Contains(owed, listed) {
			return s, s.blame(i, fmt.Errorf("the test doesn't allow %v again before %v", op.F, listed.Undo.F))
		}
		owed = append(owed, listed)
	}
	for i, active := range owed {
		if !slices.ContainsFunc(owed[:i], func(other *nemesis.Fault) bool { return other.Undo.F.Name() == active.Undo.F.Name() }) {
			s.Ops = append(s.Ops, Op{At: s.Until, F: active.Undo.F, Value: active.Undo.Value})
		}
	}
	return s, nil
}

func checkOp(o Op, test *fault.Catalogue) error {
	switch listed, undo := test.Fault(o.F.Name()), test.Undo(o.F.Name()); {
	case o.OnlyFreezes():
	case o.Offered != (listed == nil && undo == nil):
		return fmt.Errorf("the test's catalogue is %v; other ops, and only those, need :offered? true, and this is %v", fsOf(test), o.F)
	case undo != nil && !o.Value.IsZero() && o.Value.Name() != undo.Value.Name():
		return fmt.Errorf("the test's %v has the value %v, not %v", o.F, undo.Value, o.Value)
	case listed != nil && !test.Allows(listed, o.Value):
		return fmt.Errorf("the test doesn't allow %v of %v: its values are %v, on the nodes %v", o.F, o.Value, listed.Values, test.Nodes)
	}
	return nil
}

func checkEvent(on *Event, test *fault.Catalogue) error {
	if on == nil {
		return nil
	}
	if on.Node != "" && !slices.Contains(test.Nodes, on.Node) {
		return fmt.Errorf("%q is not one of the nodes %v", on.Node, test.Nodes)
	}
	stops := func(f nemesis.Fault) bool { return f.Effect == nemesis.Pause || f.Effect == nemesis.Kill }
	if on.Freeze && !slices.ContainsFunc(test.Faults, stops) {
		return errors.New("a freeze stops a node, and the test allows neither pauses nor kills")
	}
	return nil
}

func checkPast(on *Event, setup nemesis.Setup) error {
	if on != nil && on.After != "" && setup.Triggers && !setup.After {
		return errors.New("the test can arm triggers, but not with :after, which needs the agent and an adapter that knows of it")
	}
	return nil
}

func fsOf(test *fault.Catalogue) (fs []edn.Value) {
	for _, listed := range test.Faults {
		if fs = append(fs, listed.F); listed.Undo != nil {
			fs = append(fs, listed.Undo.F)
		}
	}
	return fs
}

// respell writes an op as its test does, since people write "kill" for :kill, and n1 for "n1".
func respell(o *Op, test *fault.Catalogue) {
	if undo := test.Undo(o.F.Name()); undo != nil {
		o.F, o.Value = undo.F, undo.Value
	} else if listed := test.Fault(o.F.Name()); listed != nil {
		o.F = listed.F
		if i := slices.IndexFunc(listed.Values, func(spec edn.Value) bool { return spec.Name() == o.Value.Name() }); i >= 0 {
			o.Value = listed.Values[i]
		} else {
			o.Value = renameNodes(test.Nodes, o.Value, func(node string) string { return node })
		}
	}
}

// renameNodes returns a value with each node in it renamed, and written as a string.
func renameNodes(nodes []string, value edn.Value, rename func(string) string) edn.Value {
	if len(value.Items) == 0 && slices.Contains(nodes, value.Text) {
		return edn.String(rename(value.Text))
	}
	value.Items = slices.Clone(value.Items)
	for i, item := range value.Items {
		value.Items[i] = renameNodes(nodes, item, rename)
	}
	return value
}
