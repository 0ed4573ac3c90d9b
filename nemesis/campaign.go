package nemesis

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"qnemesis/timeline"
)

// maxOpenRuns bounds the runs of a campaign that haven't finished.
const maxOpenRuns = 1024

// Campaign is what the runs of one test and strategy have learned, and those
// of them that are still open. It and its runs need one owner: they are not
// safe for concurrent use.
type Campaign struct {
	s campaignState
	// states are those of the windows, and paperStates those of the published algorithm's steps.
	states, paperStates *timeline.Index
	runs                map[string]*Run
}

type campaignState struct {
	Strategy Strategy
	Strikes  int
	Started  uint64
	Episodes int
	Kinds    timeline.Kinds
	// NodeKinds are the kinds that come from inside nodes, and not from the history.
	NodeKinds timeline.KindSet
	// MessageKinds are those of them that send or receive.
	MessageKinds timeline.KindSet
	// Calm holds fault-free windows until there are enough to calibrate the states.
	Calm       []timeline.Signature
	Calibrated bool
	Pace       pace
	Rate       rateKeeper
	Adaptive   adaptive
	Rarity     rarity
	Tried      strikeBook
	// LateSources are the sources of events that could not freeze their node, the last time that one was asked to.
	LateSources map[string]bool
	Paper       paper
}

// NewCampaign returns a campaign that has learned nothing. The empty strategy is Adaptive.
func NewCampaign(strategy Strategy) (*Campaign, error) {
	strategy = cmp.Or(strategy, Adaptive)
	if !slices.Contains(Strategies(), strategy) {
		return nil, fmt.Errorf("unknown strategy %q; the strategies are %v", strategy, Strategies())
	}
	return &Campaign{
		s:           campaignState{Strategy: strategy, Tried: strikeBook{}, LateSources: map[string]bool{}},
		states:      timeline.NewIndex(timeline.DefaultEpsilon),
		paperStates: timeline.NewIndex(timeline.DefaultEpsilon),
		runs:        map[string]*Run{},
	}, nil
}

// Start opens a run. Its chance depends on the setup's seed and on how many runs came before it.
func (c *Campaign) Start(id string, setup Setup) (*Run, error) {
	setup, err := setup.checked()
	switch {
	case err != nil:
		return nil, err
	case cmp.Or(setup.Strategy, c.s.Strategy) != c.s.Strategy:
		return nil, fmt.Errorf("a %s run can't join a %s campaign", setup.Strategy, c.s.Strategy)
	case c.runs[id] != nil:
		return nil, fmt.Errorf("run %q is already open", id)
	case len(c.runs) == maxOpenRuns:
		return nil, fmt.Errorf("the campaign already has %d open runs, which is the limit", maxOpenRuns)
	}
	nodes := len(setup.Nodes)
	state := runState{
		ID: id, Setup: setup, Chance: rand.NewPCG(uint64(setup.Seed), c.s.Started),
		Timeline: timeline.New(nodes), Observers: make([]observer, nodes),
		Condition: make(condition, len(setup.Faults)), Coverage: newCoverage(nodes),
		InStep: stepCounts{Work: make([]int, nodes)}, Activity: make([]float64, nodes), Trails: make([][]timeline.Kind, nodes),
		Episode: episode{Slow: c.s.nextIsSlow()}, SlowOffers: map[string]bool{},
		Recent: recent{FaultNames: map[timeline.Kind]string{}, Struck: strikeBook{}},
	}
	for _, f := range setup.Healing {
		state.Healing = append(state.Healing, f.Name())
	}
	c.s.Started++
	return c.open(state), nil
}

func (c *Campaign) open(state runState) *Run {
	run := &Run{s: state, campaign: c, random: rand.New(state.Chance), opKinds: map[opKind]timeline.Kind{}}
	run.menu = run.catalogueChoices()
	c.runs[state.ID] = run
	return run
}

// Run returns an open run, or nil.
func (c *Campaign) Run(id string) *Run { return c.runs[id] }

// numbering gives keys the numbers that the learner knows them by.
type numbering[K comparable] map[K]int32

func (n *numbering[K]) of(key K) int32 {
	number, ok := (*n)[key]
	if !ok {
		if *n == nil {
			*n = numbering[K]{}
		}
		number = int32(len(*n))
		(*n)[key] = number
	}
	return number
}
