package finding

import (
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
)

// keptSpells is hours' worth, since a checker may date a finding far back.
const keptSpells = 1 << 14

// spell is a fault, from its op until it was healed on one or more of its nodes.
type spell struct {
	F      string          `cbor:"1,keyasint"`
	Effect protocol.Effect `cbor:"2,keyasint,omitempty"`
	Nodes  []int           `cbor:"3,keyasint,omitempty"`
	// Its op ran from Invoked to Began. Its healing ran from Healing to Ended, which are MaxTime until then.
	Invoked time.Duration `cbor:"4,keyasint"`
	Began   time.Duration `cbor:"5,keyasint"`
	Healing time.Duration `cbor:"6,keyasint"`
	Ended   time.Duration `cbor:"7,keyasint"`
	// Trigger is the event that it struck at, if any.
	Trigger *protocol.Firing `cbor:"8,keyasint,omitempty"`
}

type spells []spell

func (all *spells) note(op fault.Outcome, trigger *protocol.Firing, ledger *fault.Ledger) {
	for i := range *all {
		s := &(*all)[i]
		if s.Ended != protocol.MaxTime {
			continue
		}
		still := ledger.StandsOn(s.F, s.Nodes)
		if !ledger.Stands(s.F) || len(still) == 0 && len(s.Nodes) > 0 {
			s.Healing, s.Ended = op.Invoked, op.Completed
		} else if len(still) < len(s.Nodes) {
			rest := *s
			rest.Nodes, s.Nodes = still, slices.DeleteFunc(slices.Clone(s.Nodes), func(node int) bool { return slices.Contains(still, node) })
			s.Healing, s.Ended = op.Invoked, op.Completed
			*all = append(*all, rest)
		}
	}
	if !op.Landed() {
		return
	}
	begun := spell{op.F, ledger.Condition().Effect(op.F), op.Nodes, op.Invoked, op.Completed, protocol.MaxTime, protocol.MaxTime, trigger}
	if !ledger.Stands(op.F) {
		begun.Healing, begun.Ended = op.Completed, op.Completed
	}
	*all = append((*all)[max(0, len(*all)+1-keptSpells):], begun)
}

// Refute takes a fault that has turned out not to have landed.
func (j *Judge) Refute(f string, invoked time.Duration) {
	j.s.Spells = slices.DeleteFunc(j.s.Spells, func(s spell) bool { return s.F == f && s.Invoked == invoked })
}
