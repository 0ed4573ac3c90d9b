package repro

import (
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/repro/schedule"
	"qnemesis/nemesis"
)

// unit is the positions of a fault and of the ops that go with it: its healing,
// and any freezes that follow it. Dropping whole units keeps a schedule legal.
type unit struct {
	positions []int
	// healed is the position of its first healing, or its own if it has none.
	healed int
}

type units []unit

func split(s Schedule, setup nemesis.Setup) (all units) {
	test := fault.CatalogueOf(setup)
	for position, op := range s.Ops {
		if op.Harms(test) {
			all = append(all, unit{[]int{position}, position})
		} else if owner := all.owner(s, op, test); owner != nil {
			if owner.positions = append(owner.positions, position); owner.healed == owner.positions[0] && !op.F.IsZero() {
				owner.healed = position
			}
		}
	}
	return all
}

// owner is the latest fault that an op heals. An offered op that names what a fault named goes with that one.
func (all units) owner(s Schedule, op Op, test *fault.Catalogue) (latest *unit) {
	for i := range slices.Backward(all) {
		earlier := s.Ops[all[i].positions[0]]
		switch heals := schedule.Undoes(op, earlier, test); {
		case op.F.IsZero(), heals && (!op.Offered || op.Value.Name() == earlier.Value.Name()):
			return &all[i]
		case heals && latest == nil:
			latest = &all[i]
		}
	}
	return latest
}

// provokers has, for each strike, the fault whose op or healing came just before it, since its event may not come otherwise. The rest have -1.
func (all units) provokers(s Schedule) []int {
	const soon = 3 * time.Second
	provokers := make([]int, len(all))
	for i, u := range all {
		struck := u.positions[0]
		provokers[i] = slices.IndexFunc(all, func(other unit) bool {
			return s.Ops[struck].On != nil && slices.Contains(other.positions, struck-1) && s.Ops[struck].At-s.Ops[struck-1].At < soon
		})
	}
	return provokers
}

// before returns the faults among the first n ops.
func (all units) before(n int) units {
	return slices.DeleteFunc(slices.Clone(all), func(u unit) bool { return u.positions[0] >= n })
}

// healedOnce drops what a fault owns beyond the first n ops, but for its first healing. Healing
// that kept failing would otherwise make a short candidate as long as the run that it came from.
func (all units) healedOnce(n int) units {
	trimmed := slices.Clone(all)
	for i, u := range all {
		trimmed[i].positions = slices.DeleteFunc(slices.Clone(u.positions), func(p int) bool { return p >= n && p != u.healed && p != u.positions[0] })
	}
	return trimmed
}

// last returns the last n faults, and those still in force when the first of them came.
func (all units) last(n int) units {
	start := all[max(0, len(all)-n)].positions[0]
	return slices.DeleteFunc(slices.Clone(all), func(u unit) bool { return u.healed < start })
}

// subsets cuts the faults into parts, and returns each part and then all but each, the likeliest first.
func (all units) subsets(parts int) []units {
	var alone, without []units
	for i := range parts {
		from, to := i*len(all)/parts, (i+1)*len(all)/parts
		alone, without = append(alone, all[from:to]), append(without, slices.Concat(all[:from], all[to:]))
	}
	if slices.Reverse(alone); parts == 2 {
		return alone
	}
	return append(alone, without...)
}

func (all units) from(s Schedule) Schedule {
	var positions []int
	for _, u := range all {
		positions = append(positions, u.positions...)
	}
	slices.Sort(positions)
	ops := make([]Op, len(positions))
	for i, position := range positions {
		ops[i] = s.Ops[position]
	}
	s.Ops = ops
	return s
}
