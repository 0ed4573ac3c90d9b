// Package random is the control: it has adaptive's legal actions and its jitter,
// at a given fault rate, and nothing that needs feedback.
package random

import (
	"math"
	"slices"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
	"qnemesis/internal/strategy/rate"
	"qnemesis/learner"
)

var params = struct {
	episode episode.Params
	// beat is the unit of a step's length, before it is scaled to the rate.
	beat time.Duration
	// ownRate is the faults per minute that this beat gives, with Jepsen's usual faults.
	ownRate float64
	// restShare of the steps do nothing.
	restShare float64
	// burstShare of the steps last under shortestStay beats, so that faults also come in quick succession.
	burstShare float64
	// The others last about await beats, and then shortestStay to one more.
	await, shortestStay float64
}{
	episode: episode.Params{Steps: 96},
	beat:    1500 * time.Millisecond, ownRate: 22,
	restShare: 0.1, burstShare: 0.2, await: 0.7, shortestStay: 0.1,
}

type campaign struct{ rate rate.Keeper }

// New returns the strategy.
func New() strategy.Strategy { return &campaign{rate.Keeper{Guess: params.ownRate}} }

func (c *campaign) Parts() []checkpoint.Part {
	return []checkpoint.Part{checkpoint.Value("rate", 1, &c.rate)}
}

func (c *campaign) Join(v strategy.View) (strategy.Planner, error) {
	without := v.Setup().Without
	return &planner{
		rate: &c.rate, steps: episode.NewStepper(v, params.episode),
		masks: !slices.Contains(without, protocol.Masking), jitters: !slices.Contains(without, protocol.Pace),
	}, nil
}

type planner struct {
	strategy.Unarmed
	rate           *rate.Keeper
	steps          *episode.Stepper
	masks, jitters bool
}

func (p *planner) Parts() []checkpoint.Part { return []checkpoint.Part{p.steps.Part()} }

func (p *planner) Observe(v strategy.View, news strategy.News) {
	p.rate.Observe(v, news)
	p.steps.Observe(v, news)
}

func (p *planner) Plan(v strategy.View, request protocol.Request) strategy.Plan {
	beat := time.Duration(float64(params.beat) / p.rate.Speed(v))
	if !p.steps.Due(v, beat) {
		return p.steps.Wait(v, beat)
	}
	options := p.steps.Choices(v.Faults().Condition(), request.Offers)
	move, tending := p.steps.Tend(v, options, request.Offers, beat)
	if !tending {
		if p.masks {
			options = fault.Sensible(options)
		}
		chosen := options[learner.Draw(p.steps.Random, fault.Prior(options, 1, params.restShare))]
		move = p.steps.Take(v, chosen, request.Offers, fault.Aim{SparesDead: p.masks}, chosen.Name+", by chance")
		move.Window.Length = p.length(beat)
	}
	return p.steps.Begin(v, move, 0, beat)
}

func (p *planner) length(beat time.Duration) time.Duration {
	draw := p.steps.Random.Float64
	beats := func(n float64) time.Duration { return time.Duration(n * float64(beat)) }
	switch {
	case !p.jitters:
		return beat
	case draw() < params.burstShare:
		return beats(params.shortestStay * draw())
	}
	return beats(math.Pow(params.shortestStay, draw())) + beats(params.await*(0.5+draw()))
}
