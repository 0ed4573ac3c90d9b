package fault

import (
	"slices"

	"qnemesis/internal/fault/naming"
	"qnemesis/internal/protocol"
)

// trace is what a fault with no undo in the catalogue may have left behind. No Nodes means any.
type trace struct {
	F     string `cbor:"f"`
	Nodes []int  `cbor:"nodes"`
}

// leave notes a fault that landed, or that failed and may have half happened.
func (l *Ledger) leave(op Outcome) {
	if listed := l.catalogue.Fault(op.F); listed != nil && listed.Undo != nil {
		return
	}
	switch i := slices.IndexFunc(l.s.Traces, func(t trace) bool { return t.F == op.F }); {
	case i >= 0:
		l.s.Traces[i].Nodes = union(l.s.Traces[i].Nodes, op.Nodes)
	case len(l.s.Traces) <= maxNames:
		l.s.Traces = append(l.s.Traces, trace{op.F, op.Nodes})
	}
}

// mend takes a healing op that worked. It ends only its own faults, and only on its own nodes if both name some.
func (l *Ledger) mend(op Outcome) {
	var left []trace
	for _, t := range l.s.Traces {
		if slices.Contains(l.roles.of(t.F).HealedBy, op.F) {
			t.Nodes = slices.DeleteFunc(slices.Clone(t.Nodes), func(node int) bool { return len(op.Nodes) == 0 || slices.Contains(op.Nodes, node) })
			if len(t.Nodes) == 0 {
				continue
			}
		}
		left = append(left, t)
	}
	l.s.Traces = left
}

// Lasts reports whether a fault would stand until some op heals it.
func (l *Ledger) Lasts(f string) bool { return len(l.roles.of(f).HealedBy) > 0 }

// Stands reports whether a fault is waiting for its healing.
func (l *Ledger) Stands(f string) bool {
	if i := l.catalogue.Position(f); i >= 0 && l.catalogue.Faults[i].Undo != nil {
		return l.Condition().Active(i)
	}
	return l.Lasts(f) && slices.ContainsFunc(l.s.Traces, func(t trace) bool { return t.F == f })
}

// Awaits reports whether some fault that stands is waiting for this healing.
func (l *Ledger) Awaits(healing string) bool {
	for i := range l.catalogue.Faults {
		if l.catalogue.Undoes(healing, i) && l.Condition().Active(i) {
			return true
		}
	}
	return slices.ContainsFunc(l.s.Traces, func(t trace) bool { return slices.Contains(l.roles.of(t.F).HealedBy, healing) })
}

// StandsOn returns those of some nodes that a standing fault has not been healed on.
func (l *Ledger) StandsOn(f string, nodes []int) []int {
	left := nodes
	if effect := l.Condition().Effect(f); effect == protocol.Kill || effect == protocol.Pause {
		left = l.Condition().Suffering(effect)
	} else if i := slices.IndexFunc(l.s.Traces, func(t trace) bool { return t.F == f }); i >= 0 {
		left = l.s.Traces[i].Nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return !slices.Contains(left, node) })
}

// Wellness is how far a cluster is from what the nemesis did to it.
type Wellness uint8

// The degrees of wellness.
const (
	// Harmed says that the nemesis is at work, or that a fault is waiting for its healing.
	Harmed Wellness = iota
	// Doubtful says that all is healed that can be, but that some fault may have left something behind.
	Doubtful
	// Healed says that nothing which the nemesis did is still in force.
	Healed
)

// Wellness returns the cluster's and, if it is Doubtful, the fault that makes it so.
func (l *Ledger) Wellness() (wellness Wellness, doubt string) {
	if op, unfinished := l.Unfinished(); unfinished && !l.Idle(op.F) || !l.Condition().Healed() {
		return Harmed, ""
	}
	wellness = Healed
	if l.s.OfferedFault {
		wellness, doubt = Doubtful, "an earlier fault"
	}
	for _, t := range l.s.Traces {
		switch meaning := l.roles.of(t.F); {
		case meaning.Role == naming.Lasting && len(meaning.HealedBy) > 0:
			return Harmed, ""
		case meaning.Role == naming.Lasting, meaning.Role == naming.Permanent, meaning.Role == naming.Unknown:
			wellness, doubt = Doubtful, Spelt(t.F)
		}
	}
	return wellness, doubt
}

// Healed reports whether nothing that the nemesis did is still in force.
func (l *Ledger) Healed() bool {
	wellness, _ := l.Wellness()
	return wellness == Healed
}
