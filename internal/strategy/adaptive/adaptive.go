// Package adaptive is our own strategy: Q-learning that is rewarded for rare
// events, with triggers, and a pace that follows the system.
package adaptive

import (
	"maps"
	"slices"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
	"qnemesis/timeline"
)

// campaign is what the runs have learned. Each field is a part of the checkpoint.
type campaign struct {
	learned learned
	rarity  signal.Rarity
	strikes strikeBook
	pace    pace
}

// New returns the strategy.
func New() strategy.Strategy {
	return &campaign{strikes: strikeBook{Tried: map[strikeKey]int{}, LateSources: map[string]bool{}}}
}

func (c *campaign) Parts() []checkpoint.Part {
	return []checkpoint.Part{
		checkpoint.Value("learned", 1, &c.learned), checkpoint.Value("rarity", 1, &c.rarity),
		checkpoint.Value("strikes", 1, &c.strikes), checkpoint.Value("pace", 1, &c.pace),
	}
}

func (c *campaign) Join(v strategy.View) (strategy.Planner, error) {
	nodes := len(v.Setup().Nodes)
	return &planner{
		campaign: c, without: v.Setup().Without, steps: episode.NewStepper(v, params.episode),
		s: plannerState{
			Seen: seen{Work: make([]int, nodes)}, Activity: make([]float64, nodes),
			Trails: make([][]timeline.Kind, nodes), SlowOffers: map[string]bool{},
		},
	}, nil
}

// forget leaves the learner's weights for the number, as they are small for a kind that was seldom seen, and are soon relearned.
func (c *campaign) forget(kind timeline.Kind) {
	c.rarity.Forget(kind)
	if c.strikes.Tried[strikeKey{Kind: kind}] > 0 {
		maps.DeleteFunc(c.strikes.Tried, func(key strikeKey, _ int) bool { return key.Kind == kind })
	}
}

type planner struct {
	campaign *campaign
	without  []protocol.Part
	steps    *episode.Stepper
	s        plannerState
}

type plannerState struct {
	Seen seen `cbor:"seen"`
	// Lesson is what to learn from when the step ends, if the learner chose it.
	Lesson *lesson `cbor:"lesson"`
	// Slow episodes let faults stand for longer.
	Slow    bool     `cbor:"slow"`
	Clients appetite `cbor:"clients"`
	// Activity is how much each node has sent and served lately, and Trails are its latest rare kinds of event.
	Activity    []float64         `cbor:"activity"`
	Trails      [][]timeline.Kind `cbor:"trails"`
	LastVictims []int             `cbor:"last-victims"`
	// HealingOffers is how many offers healed when last there were any, which hints at how much is left to heal.
	HealingOffers int `cbor:"healing-offers"`
	// SlowOffers names the offered ops that took too long, the last time, for a strike to wait for.
	SlowOffers map[string]bool `cbor:"slow-offers"`
	// Armed are the step's triggers. At most one of them strikes, and Fired is then its fault.
	Armed []armed      `cbor:"armed"`
	Fired fault.Choice `cbor:"fired"`
	// Strikes counts those that were carried out.
	Strikes int64 `cbor:"strikes"`
}

func (p *planner) Parts() []checkpoint.Part {
	return []checkpoint.Part{p.steps.Part(), checkpoint.Value("step", 1, &p.s)}
}

func (p *planner) uses(part protocol.Part) bool { return !slices.Contains(p.without, part) }

func (p *planner) Observe(v strategy.View, news strategy.News) {
	p.steps.Observe(v, news)
	switch news := news.(type) {
	case strategy.Began:
		p.s.Slow = p.campaign.pace.nextIsSlow()
	case strategy.Released:
		p.s.Seen.addEvents(news)
	case strategy.ClientOp:
		p.s.Seen.addClientOp(news)
		p.timeRecovery(v, news)
	case strategy.Completed:
		if news.Landed() {
			p.s.LastVictims = news.Nodes
		}
		if news.Planned {
			p.noteOwnOp(v.Step(), news.Outcome)
		}
	case strategy.Replaced:
		p.campaign.forget(timeline.Kind(news))
	case strategy.Dropped:
		p.s.Lesson, p.s.Armed = nil, nil
	}
}

func (p *planner) Plan(v strategy.View, request protocol.Request) (plan strategy.Plan) {
	if beat := p.beat(); p.steps.Due(v, beat) {
		all := p.steps.Choices(v.Faults().Condition(), request.Offers)
		now, reward := p.learn(v, all, request.Offers)
		plan = p.steps.Begin(v, p.move(v, now, all, request.Offers, beat), reward, beat)
	} else {
		plan = p.steps.Wait(v, beat)
	}
	plan.Triggers = p.triggers()
	return plan
}

func (p *planner) move(v strategy.View, now situation, all []fault.Choice, offers []protocol.Offer, beat time.Duration) episode.Move {
	p.s.Lesson, p.s.Armed = nil, nil
	if pending := v.Pending(); pending != nil && v.Faults().Condition().Ready(p.s.Fired.Index) {
		return p.strike(v, now, *pending)
	}
	before, _ := p.steps.Episode()
	move, tending := p.steps.Tend(v, all, offers, beat)
	if tending {
		return move
	}
	if number, _ := p.steps.Episode(); number != before {
		p.s.Slow = p.campaign.pace.nextIsSlow()
	}
	move = p.choose(v, now, offers)
	then, patient := v.Faults().Condition().After(move.Op), false
	if move.Window, patient = p.window(v, then); !patient {
		p.arm(v, move.Op, then)
	}
	return move
}
