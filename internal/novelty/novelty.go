// Package novelty says whether a series of runs is still turning up new behaviour. It is pure.
package novelty

import "time"

const (
	// fewestRuns is how many runs it takes to have a first and a last quarter.
	fewestRuns = 4
	// dryShare is the part of the first quarter's new states under which the last quarter's count as few.
	dryShare = 0.05
)

// Trend has the states that were new to the campaign, in the first and the last quarter of the test time.
type Trend struct {
	First int `json:"first-quarter"`
	Last  int `json:"last-quarter"`
	// Continuing says that the last quarter still had a fair number, or a new finding.
	Continuing bool `json:"continuing"`
}

// Growth has the totals after each run.
type Growth []totals

type totals struct {
	testTime time.Duration
	states   int
}

// Add takes the next run.
func (g *Growth) Add(length time.Duration, newStates int) {
	last := g.last()
	*g = append(*g, totals{last.testTime + length, last.states + newStates})
}

func (g Growth) last() totals {
	if len(g) == 0 {
		return totals{}
	}
	return g[len(g)-1]
}

// Trend is nil if too little was measured. runs is how many of them count, and
// lateFinding says that a finding first came in the last quarter.
func (g Growth) Trend(runs int, lateFinding bool) *Trend {
	all := g.last()
	if runs < fewestRuns || all.states == 0 || all.testTime == 0 {
		return nil
	}
	t := &Trend{First: g.statesBy(all.testTime / 4), Last: all.states - g.statesBy(all.testTime-all.testTime/4)}
	t.Continuing = float64(t.Last) > dryShare*float64(t.First) || lateFinding
	return t
}

// statesBy spreads each run's new states evenly over its time.
func (g Growth) statesBy(at time.Duration) int {
	var last totals
	for _, next := range g {
		if next.testTime > at {
			return last.states + int(float64(next.states-last.states)*float64(at-last.testTime)/float64(next.testTime-last.testTime))
		}
		last = next
	}
	return last.states
}
