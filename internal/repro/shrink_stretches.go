package repro

import (
	"math"
	"slices"
	"time"

	"qnemesis/internal/repro/schedule"
)

const (
	// stretchesPerEffort is how many stretches a round tries for each variation of its other candidates.
	stretchesPerEffort = 16
	longestStretch     = 16
	// reach is how many faults before a finding its cause is looked for.
	reach = 64
)

// tryStretches plays random stretches of the faults before the finding, each in a
// short run of its own. Delta debugging alone can't start on a long run where any
// change to the early faults moves all that follows.
func (s *search) tryStretches() {
	all := split(s.best, s.Test).before(s.outcome.Reached)
	if s.faults() < 2 || len(all) == 0 {
		return
	}
	for i := 0; i < s.effort*min(stretchesPerEffort, len(all)) && s.err == nil; i++ {
		if candidate := s.stretch(all); candidate.Faults(s.Test) < s.faults() && s.confirm(withTail(candidate, s.tail)) {
			return
		}
	}
}

func (s *search) stretch(all units) Schedule {
	end := len(all) + 1 - s.mostlySmall(min(reach, len(all)))
	chosen := all[:end].last(s.mostlySmall(longestStretch))
	candidate := chosen.from(s.retriggered())
	candidate.Ops = slices.DeleteFunc(candidate.Ops, func(op Op) bool { return op.F.IsZero() })
	candidate.Seed = newSeed(s.random)
	candidate = startAt(s.armSomeEarly(capGaps(candidate, longLeadIn)), leadIn+s.upTo(longLeadIn-leadIn))
	if earlier := all.before(chosen[0].positions[0]); len(earlier) > 0 && s.random.IntN(2) == 0 {
		return s.withPrelude(candidate, earlier)
	}
	return candidate
}

// mostlySmall draws from 1 to n, as often between 1 and 2 as between 16 and 32.
func (s *search) mostlySmall(n int) int {
	return min(n, int(math.Pow(float64(n+1), s.random.Float64())))
}

// retriggered is the best schedule with some strikes made plain, as their events
// may not come in another run, and some plain faults made strikes at what they interrupted.
func (s *search) retriggered() Schedule {
	changed := s.best
	changed.Ops = slices.Clone(changed.Ops)
	for position, op := range changed.Ops {
		switch event, landed := s.outcome.Landings[position]; {
		case !schedule.Harms(op, s.Test):
		case op.On != nil && s.random.IntN(3) == 0:
			changed.Ops[position].On = nil
		case op.On == nil && landed && s.random.IntN(3) > 0:
			changed.Ops[position].On = &event
		}
	}
	return changed
}

func (s *search) armSomeEarly(candidate Schedule) Schedule {
	return retime(candidate, func(position int, gap time.Duration) time.Duration {
		if candidate.Ops[position].On != nil && s.random.IntN(2) == 0 {
			return s.upTo(gap + 1)
		}
		return gap
	})
}

// withPrelude puts an earlier fault and its healing well before a candidate, for
// what it leaves behind, such as a restarted node. Each :f is as likely as another.
func (s *search) withPrelude(candidate Schedule, earlier units) Schedule {
	var kinds units
	for _, u := range slices.Backward(earlier) {
		f := s.best.Ops[u.positions[0]].F.Name()
		if !slices.ContainsFunc(kinds, func(other unit) bool { return s.best.Ops[other.positions[0]].F.Name() == f }) {
			kinds = append(kinds, u)
		}
	}
	prelude := startAt(capGaps(loosen(s.keep(units{kinds[s.random.IntN(len(kinds))]})), leadIn), leadIn)
	for i := range prelude.Ops {
		prelude.Ops[i].On = nil
	}
	candidate = startAt(candidate, lastAt(prelude)+longLeadIn+s.upTo(longLeadIn))
	candidate.Ops = slices.Concat(prelude.Ops, candidate.Ops)
	return candidate
}
