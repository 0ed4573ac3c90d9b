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
	anywhere aim = iota
	// atBusiest takes nodes by how much they send and serve, which tends to put a leader first and outcasts last.
	atBusiest
	atLastVictims
	aims
)

func (a aim) String() string {
	return [aims]string{"", " at the busiest nodes", " at the last victims"}[a]
}

// aimed splits each fault that hits only some nodes by whom it goes for.
func (p *planner) aimed(v strategy.View, options []fault.Choice) (split []fault.Choice, at []aim) {
	possible := []aim{anywhere, atBusiest}
	if len(p.s.LastVictims) > 0 {
		possible = append(possible, atLastVictims)
	}
	total := 0.0
	for _, a := range possible {
		total += params.aimWeights[a]
	}
	split, at = make([]fault.Choice, 0, len(options)*len(possible)), make([]aim, 0, len(options)*len(possible))
	for _, option := range options {
		if !selective(v, option) {
			split, at = append(split, option), append(at, anywhere)
			continue
		}
		share := option.Share / total
		for _, a := range possible {
			option.Share = share * params.aimWeights[a]
			split, at = append(split, option), append(at, a)
		}
	}
	return split, at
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
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(p.s.Activity[b], p.s.Activity[a]) })
	return nodes
}

func (p *planner) aimAt(preferred []int) fault.Aim {
	return fault.Aim{Preferred: preferred, SparesDead: p.uses(protocol.Masking)}
}

func (p *planner) noteActivity(elapsed time.Duration) {
	kept := math.Exp(-params.activityDecay * elapsed.Seconds() / p.beat().Seconds())
	for node, work := range p.s.Seen.Work {
		p.s.Activity[node] = p.s.Activity[node]*kept + float64(work)
	}
}
