// Package engine runs a campaign: it takes each run's history and node events,
// keeps its steps, asks a strategy what to do, and enforces what is legal. It
// never asks which strategy it has.
//
// It is pure. It has no clock, goroutine or I/O, time arrives with the input,
// and the same seed and inputs give the same decisions. Rejected input changes
// nothing. A campaign and its runs need one owner: they are not safe for concurrent use.
package engine

import (
	"cmp"
	"fmt"

	"qnemesis/internal/fault"
	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/timeline"
)

// maxOpenRuns bounds the runs of a campaign that haven't finished.
const maxOpenRuns = 1024

// Campaign is what the runs of one test and strategy have learned, and those of them that are still open.
type Campaign struct {
	s        campaignState
	strategy strategy.Strategy
	atlas    *signal.Atlas
	runs     map[string]*Run
	// unread are the parts of its checkpoint that this version has no use for.
	unread []unreadPart
	// orphans are the runs whose planners could not read what was saved.
	orphans []*Run
	// recalled is set during Recall.
	recalled map[string][]protocol.Step
}

type campaignState struct {
	Strategy protocol.Strategy `cbor:"strategy"`
	Started  uint64            `cbor:"started"`
}

// NewCampaign returns a campaign of a strategy, which goes by a name.
func NewCampaign(name protocol.Strategy, s strategy.Strategy) *Campaign {
	return &Campaign{s: campaignState{Strategy: name}, strategy: s, atlas: signal.NewAtlas(), runs: map[string]*Run{}}
}

// Start opens a run.
func (c *Campaign) Start(id string, setup protocol.Setup) (*Run, error) {
	setup, err := protocol.CheckSetup(setup)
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
	run, err := c.open(runState{ID: id, Setup: setup, Number: c.s.Started})
	if err != nil {
		return nil, err
	}
	c.s.Started++
	run.tell(strategy.Began{})
	if c.recalled != nil {
		run.beginRecall(c.recalled[id])
	}
	return run, nil
}

func (c *Campaign) open(state runState) (run *Run, err error) {
	faults := fault.NewLedger(state.Setup)
	run = &Run{s: state, campaign: c, faults: faults, judge: finding.NewJudge(state.ID, state.Setup, faults)}
	run.signals = c.atlas.NewRecorder(state.ID, state.Setup.Nodes, func(kind timeline.Kind) {
		for _, open := range c.runs {
			open.signals.Forget(kind)
		}
		run.tell(strategy.Replaced(kind))
	})
	if run.planner, err = c.strategy.Join(view{run}); err != nil {
		return nil, err
	}
	c.runs[state.ID] = run
	return run, nil
}

// Run returns an open run, or nil.
func (c *Campaign) Run(id string) *Run { return c.runs[id] }
