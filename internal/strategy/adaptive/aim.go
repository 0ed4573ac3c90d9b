package adaptive

import (
	"cmp"
	"math"
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// aim says which nodes a fault goes for.
type aim uint8

const (
	// anywhere is for a fault whose nodes we don't pick.
	anywhere aim = iota
	// atBusiest takes nodes by how much they send and serve, which tends to put a leader first and outcasts last.
	atBusiest
	sparingBusiest
	atLastVictims
	aims
)

func (a aim) String() string {
	return [aims]string{"", " at the busiest nodes", " sparing the busiest node", " at the last victims"}[a]
}

type weighedAim struct {
	aim   aim
	share float64
}

// aimsOf splits a fault that hits only some nodes by whom it goes for.
func (p *planner) aimsOf(v strategy.View, c fault.Choice) []weighedAim {
	switch {
	case !selective(v, c) || c.Reach == fault.AnySubset:
		return []weighedAim{{anywhere, 1}}
	case len(p.s.LastVictims) == 0:
		return []weighedAim{{atBusiest, 0.5}, {sparingBusiest, 0.5}}
	}
	share := 1 / (2 + params.lastVictimsWeight)
	return []weighedAim{{atBusiest, share}, {sparingBusiest, share}, {atLastVictims, share * params.lastVictimsWeight}}
}

func selective(v strategy.View, c fault.Choice) bool {
	return c.Targeted && c.Reach < len(v.Setup().Nodes)
}

// preferredBy returns the nodes that an aim prefers, the best first.
func (p *planner) preferredBy(a aim) []int {
	if a == anywhere {
		return nil
	}
	nodes := p.steps.Random.Perm(len(p.s.Activity))
	if a == atLastVictims {
		return slices.DeleteFunc(nodes, func(node int) bool { return !slices.Contains(p.s.LastVictims, node) })
	}
	byActivity := func(a, b int) int { return cmp.Compare(p.s.Activity[b], p.s.Activity[a]) }
	if a == sparingBusiest {
		busiest := slices.MinFunc(nodes, byActivity)
		return slices.DeleteFunc(nodes, func(node int) bool { return node == busiest })
	}
	slices.SortStableFunc(nodes, byActivity)
	return nodes
}

func (p *planner) aimAt(preferred []int) fault.Aim {
	return fault.Aim{Preferred: preferred, SparesDead: p.uses(protocol.Masking)}
}

// noteActivity forgets quickly, so that a new leader soon stands out.
func (p *planner) noteActivity(elapsed time.Duration) {
	kept := math.Exp(-2 * elapsed.Seconds() / params.timer.Seconds())
	for node, work := range p.s.Seen.Work {
		p.s.Activity[node] = p.s.Activity[node]*kept + float64(work)
	}
}
