package fault

import (
	"fmt"
	"slices"
)

// Tally is what came of the faults with one :f.
type Tally struct {
	F      string `cbor:"f"`
	Tried  int64  `cbor:"tried"`
	Landed int64  `cbor:"landed"`
	// Confirmed and Refuted count those that claimed to land, and were then seen to have or not.
	Confirmed int64 `cbor:"confirmed"`
	Refuted   int64 `cbor:"refuted"`
	// Cause says why the last one that didn't land didn't.
	Cause string `cbor:"cause"`
}

// Tallies returns one for each fault that has been tried, in order of first appearance.
func (l *Ledger) Tallies() []Tally { return l.s.Tallies }

// Discredited reports whether a fault has claimed to land when it hadn't, and has never been seen to.
func (l *Ledger) Discredited(f string) bool {
	return slices.ContainsFunc(l.s.Tallies, func(t Tally) bool { return t.F == f && t.Refuted > 0 && t.Confirmed == 0 })
}

func (l *Ledger) tally(f string) *Tally {
	if i := slices.IndexFunc(l.s.Tallies, func(t Tally) bool { return t.F == f }); i >= 0 {
		return &l.s.Tallies[i]
	}
	if len(l.s.Tallies) == maxNames {
		return &Tally{}
	}
	l.s.Tallies = append(l.s.Tallies, Tally{F: f})
	return &l.s.Tallies[len(l.s.Tallies)-1]
}

func (l *Ledger) count(op Outcome) {
	if op.Failed {
		l.s.Counts.Failed++
	}
	if op.Harmless {
		return
	}
	tally := l.tally(op.F)
	tally.Tried++
	switch {
	case op.Failed:
		tally.Cause = "it ended in an error"
	case op.Ineffective:
		l.s.Counts.Ineffective++
		tally.Cause = fmt.Sprintf("it completed with %.80s", op.Result.String())
	default:
		l.s.Counts.Landed++
		tally.Landed++
	}
}

// uncountFailure takes back an op that was given up too soon.
func (l *Ledger) uncountFailure(f string) {
	if l.s.Counts.Failed--; !l.Heals(f) && !l.Idle(f) {
		l.tally(f).Tried--
	}
}
