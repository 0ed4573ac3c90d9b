// Package adaptive is our own strategy. It lets faults stand for lengths of every scale, strikes
// at the events that have been struck least, and goes back to the rare ones on purpose.
// One Q-learner, rewarded for rare events, weighs the faults, the strikes and the returns.
package adaptive

import (
	"slices"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
	"qnemesis/timeline"
)

// campaign is what the runs have learned. Each field is a part of the checkpoint.
type campaign struct {
	learned learned
	scales  scales
	atlas   atlas
	routes  routes
}

// New returns the strategy.
func New() strategy.Strategy {
	return &campaign{atlas: atlas{LateSources: map[string]bool{}}, routes: routes{}}
}

func (c *campaign) Parts() []checkpoint.Part {
	return []checkpoint.Part{
		checkpoint.Value("learned", 2, &c.learned), checkpoint.Value("scales", 1, &c.scales),
		checkpoint.Value("spots", 1, &c.atlas), checkpoint.Value("routes", 1, &c.routes),
	}
}

func (c *campaign) Join(v strategy.View) (strategy.Planner, error) {
	nodes := len(v.Setup().Nodes)
	return &planner{
		campaign: c, without: v.Setup().Without, steps: episode.NewStepper(v, params.episode),
		s: plannerState{
			Seen: seen{Work: make([]int, nodes)}, Activity: make([]float64, nodes),
			Occasions: make([]occasion, nodes), SlowOffers: map[string]bool{},
		},
	}, nil
}

type planner struct {
	campaign *campaign
	without  []protocol.Part
	steps    *episode.Stepper
	s        plannerState
}

type plannerState struct {
	Seen      seen       `cbor:"seen"`
	Occasions []occasion `cbor:"occasions"`
	// Lesson is the learner's last choice, and what has come of it so far.
	Lesson *lesson `cbor:"lesson"`
	// Activity is how much each node has sent and served lately.
	Activity    []float64 `cbor:"activity"`
	LastVictims []int     `cbor:"last-victims"`

	// Starting is the step's own fault. Once it has completed it joins the Trail, and the Holds if it stands.
	Starting *leg   `cbor:"starting"`
	Trail    []leg  `cbor:"trail"`
	Holds    []hold `cbor:"holds"`
	// Scale is that of the last round, and LeadEnds when its first fault is to be healed.
	// Quiet is the share of the chances for company that are passed over.
	LeadEnds time.Duration `cbor:"lead-ends"`
	Scale    int           `cbor:"scale"`
	Quiet    float64       `cbor:"quiet"`
	// Struck says that a strike led it.
	Struck  bool     `cbor:"struck"`
	Journey *journey `cbor:"journey"`
	// Extras are the offers that have had their turn in the round.
	Extras []string `cbor:"extras,omitempty"`

	// SlowOffers names the offered ops that took too long, the last time, for a strike to wait for.
	SlowOffers map[string]bool `cbor:"slow-offers"`
	// Armed are the step's triggers. At most one of them strikes, and is then Fired.
	Armed []armed `cbor:"armed"`
	Fired armed   `cbor:"fired"`
	// Strikes is not used, but saved campaigns have it.
	Strikes int64 `cbor:"strikes,omitempty"`
}

func (p *planner) Parts() []checkpoint.Part {
	return []checkpoint.Part{p.steps.Part(), checkpoint.Value("step", 2, &p.s)}
}

func (p *planner) uses(part protocol.Part) bool { return !slices.Contains(p.without, part) }

func (p *planner) Observe(v strategy.View, news strategy.News) {
	p.steps.Observe(v, news)
	switch news := news.(type) {
	case strategy.Elapsed:
		p.campaign.atlas.Clock += time.Duration(news)
	case strategy.Released:
		for _, event := range news {
			p.s.Seen.addEvent(event)
			p.follow(v, event)
		}
	case strategy.ClientOp:
		if p.s.Seen.addClientOp(news) {
			p.steps.Working(v, news.Time, params.shortest)
		}
	case strategy.Completed:
		p.noteOp(v, news)
	case strategy.Replaced:
		// The learner's weights for the number stay, as they are small for a kind that was seldom seen.
		p.campaign.atlas.forget(timeline.Kind(news))
		delete(p.campaign.routes, timeline.Kind(news))
	case strategy.Dropped:
		p.s.Lesson, p.s.Armed, p.s.Starting = nil, nil, nil
	}
}

func (p *planner) noteOp(v strategy.View, op strategy.Completed) {
	if op.Landed() {
		p.s.LastVictims = op.Nodes
	}
	if !op.Planned {
		return
	}
	p.noteForStrikes(v, op.Outcome)
	if started := p.s.Starting; started != nil {
		p.s.Starting, started.At = nil, op.Completed
		if !p.hold(v, *started) {
			started.Length = 0
		}
		if op.Landed() {
			p.extendTrail(*started)
		}
	}
}

// turn is what a step is planned from.
type turn struct {
	strategy.View
	offers []protocol.Offer
	// all is what the test has, allowed now or not.
	all []fault.Choice
}

func (p *planner) Plan(v strategy.View, request protocol.Request) (plan strategy.Plan) {
	stalled := p.stallsAt(v, request.Offers)
	if v.Free() && stalled <= v.Now() {
		p.cutHolds(v)
	}
	if p.steps.Due(v, params.timer) {
		p.closeStep(v)
		move, reward := p.move(turn{v, request.Offers, p.steps.Choices(v.Faults().Condition(), request.Offers)})
		plan = p.steps.Begin(v, move, reward, params.timer)
	} else {
		plan = p.steps.Wait(v, params.timer)
	}
	if plan.Triggers = p.triggers(); stalled > v.Now() {
		plan.Wake = min(plan.Wake, stalled)
	}
	return plan
}

// move also returns the reward of the learner's last choice, if this is where that ends.
func (p *planner) move(t turn) (move episode.Move, reward float64) {
	p.s.Armed, p.s.Starting = nil, nil
	p.dropEndedHolds(t)
	var found bool
	if pending := t.Pending(); pending != nil && t.Faults().Condition().Ready(p.s.Fired.Blow.Choice.Index) {
		reward = p.learn(p.situation(t))
		move, found = p.strike(t, *pending), true
	}
	if !found {
		move, found = p.healDue(t)
	}
	if !found {
		move, found = p.travel(t)
	}
	if !found {
		move, found = p.takeExtra(t)
	}
	if !found && !p.inRound() {
		// A strike would spoil the rest that this gives the cluster.
		if move, found = p.steps.Tend(t, t.all, t.offers, params.timer); found {
			return move, 0
		}
	}
	if !found {
		now := p.situation(t)
		reward = p.learn(now)
		move = p.choose(t, now)
	}
	move.Window = p.window(t)
	p.arm(t, move.Op)
	return move, reward
}
