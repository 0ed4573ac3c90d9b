package adaptive

import (
	"slices"

	"qnemesis/internal/fault"
	"qnemesis/internal/strategy/episode"
)

// An extra is an op that the test offers beside its catalogue, such as a compaction or a member's removal. It matters
// most while some node can't hear of it. So each has a turn early in a long fault, unless that is to be left to itself.

func (p *planner) extrasLeft(t turn) []fault.Choice {
	started := p.s.Starting
	long := slices.ContainsFunc(p.s.Holds, hold.isLong) ||
		started != nil && t.Faults().Lasts(started.Group) && hold{Length: started.Length, Aside: started.Aside}.isLong()
	if !long || p.s.Quiet == 1 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.all), func(c fault.Choice) bool {
		return !standsAside(t, c) || c.Heals || !c.Allowed || slices.Contains(p.s.Extras, c.Group)
	})
}

// takeExtra passes over one that would stand as often as other company is, since it may cost the majority.
func (p *planner) takeExtra(t turn) (episode.Move, bool) {
	for left := p.extrasLeft(t); len(left) > 0; left = p.extrasLeft(t) {
		extra := left[p.steps.Random.IntN(len(left))]
		p.s.Extras = append(p.s.Extras, extra.Group)
		if !t.Faults().Lasts(extra.Group) || p.steps.Random.Float64() >= p.s.Quiet {
			move := p.start(t, extra, anywhere, p.companyLength(t, "", false))
			move.Why = extra.Name + ", while a long fault stands" + move.Why
			return move, true
		}
	}
	return episode.Move{}, false
}
