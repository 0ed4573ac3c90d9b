// Package matched is the strategy that leaves the faults to the test's own
// generator, and has its delays rescaled to a given fault rate.
package matched

import (
	"qnemesis/internal/checkpoint"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/rate"
)

var params = struct {
	// ownRate is the guess at the generator's own, in faults per minute: two of Jepsen's packages at its default interval.
	ownRate float64
}{ownRate: 6}

type campaign struct{ rate rate.Keeper }

// New returns the strategy.
func New() strategy.Strategy { return &campaign{rate.Keeper{Guess: params.ownRate}} }

func (c *campaign) Join(strategy.View) (strategy.Planner, error) {
	return planner{Keeper: &c.rate}, nil
}

func (c *campaign) Parts() []checkpoint.Part {
	return []checkpoint.Part{checkpoint.Value("rate", 1, &c.rate)}
}

type planner struct {
	strategy.Forgetful
	strategy.Unarmed
	*rate.Keeper
}

func (p planner) Plan(v strategy.View, _ protocol.Request) strategy.Plan {
	return strategy.Plan{Wake: v.Now() + protocol.WindowLength, Speed: p.Speed(v)}
}
