package nemesis

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// aim says which nodes a fault goes for.
type aim uint8

const (
	aimAnywhere aim = iota
	// aimBusiest takes nodes by how much they send and serve, which tends to put a leader first and outcasts last.
	aimBusiest
	// aimAgain is the victims of the last fault.
	aimAgain
)

func (a aim) String() string {
	return [...]string{"", " at the busiest nodes", " at the last victims"}[a]
}

// aimWeights divide a fault's prior.
var aimWeights = [...]float64{aimAnywhere: 1, aimBusiest: 2, aimAgain: 1}

// aimed splits each fault that hits only some nodes by whom it goes for.
func (r *Run) aimed(options []choice) []choice {
	aims := []aim{aimAnywhere, aimBusiest}
	if len(r.s.LastVictims) > 0 {
		aims = append(aims, aimAgain)
	}
	total := 0.0
	for _, a := range aims {
		total += aimWeights[a]
	}
	split := make([]choice, 0, len(options)*len(aims))
	for _, option := range options {
		if !r.selective(option) {
			split = append(split, option)
			continue
		}
		share := option.Share / total
		for _, option.Aim = range aims {
			option.Share = share * aimWeights[option.Aim]
			split = append(split, option)
		}
	}
	return split
}

func (r *Run) selective(c choice) bool { return c.Targeted && c.Reach < len(r.s.Setup.Nodes) }

// aimedAt returns the nodes that an aim prefers, the best first.
func (r *Run) aimedAt(a aim) []int {
	if a == aimAnywhere {
		return nil
	}
	nodes := r.random.Perm(len(r.s.Setup.Nodes))
	if a == aimAgain {
		return slices.DeleteFunc(nodes, func(node int) bool { return !slices.Contains(r.s.LastVictims, node) })
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(r.s.Activity[b], r.s.Activity[a]) })
	return nodes
}

// noteActivity forgets within about half a beat, so that a new leader soon stands out.
func (r *Run) noteActivity(elapsed time.Duration) {
	kept := math.Exp(-2 * elapsed.Seconds() / r.beat().Seconds())
	for node, work := range r.s.InStep.Work {
		r.s.Activity[node] = r.s.Activity[node]*kept + float64(work)
	}
}

// order shuffles the nodes, then puts the preferred ones first, and last those where the effect would be wasted.
func (r *Run) order(effect Effect, now condition, preferred []int) []int {
	var wasted []int
	if effect == Pause && r.uses(Masking) {
		wasted = now.suffering(&r.s.Setup, Kill)
	}
	order := r.random.Perm(len(r.s.Setup.Nodes))
	rank := func(node int) int {
		switch place := slices.Index(preferred, node); {
		case slices.Contains(wasted, node):
			return len(order) + 1
		case place >= 0:
			return place
		}
		return len(order)
	}
	slices.SortStableFunc(order, func(a, b int) int { return rank(a) - rank(b) })
	return order
}
