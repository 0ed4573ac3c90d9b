// Package paper is the algorithm of "Greybox Fuzzing of Distributed Systems"
// (Meng, Pîrlea, Roychoudhury and Sergey, CCS 2023), as published.
package paper

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
	"qnemesis/learner"
	"qnemesis/timeline"
)

// params are all the paper's. Its learning rate and discount are in learner.Table.
var params = struct {
	episode episode.Params
	step    time.Duration
	// The rewards of a step whose state is new, and of any other.
	novel, familiar float64
}{
	episode: episode.Params{Steps: 12, Reset: 5 * time.Second},
	step:    protocol.WindowLength,
	novel:   0, familiar: -1,
}

// campaign has a row for each state of a step, and a column for each kind of fault and for doing nothing.
type campaign struct {
	states  signal.States
	learned struct {
		Table   learner.Table              `cbor:"table"`
		Columns strategy.Numbering[string] `cbor:"columns"`
	}
}

// New returns the strategy.
func New() strategy.Strategy { return &campaign{states: signal.NewStates()} }

func (c *campaign) Parts() []checkpoint.Part {
	return []checkpoint.Part{c.states.Part(), checkpoint.Value("learned", 1, &c.learned)}
}

func (c *campaign) Join(v strategy.View) (strategy.Planner, error) {
	return &planner{campaign: c, steps: episode.NewStepper(v, params.episode)}, nil
}

func (c *campaign) columns(all []fault.Choice) (groups []string, columns []int) {
	for _, option := range all {
		if !slices.Contains(groups, option.Group) {
			groups, columns = append(groups, option.Group), append(columns, int(c.learned.Columns.Of(option.Group)))
		}
	}
	return groups, columns
}

type planner struct {
	strategy.Unarmed
	campaign *campaign
	steps    *episode.Stepper
	s        struct {
		// Summary covers the step so far.
		Summary timeline.Summariser `cbor:"summary"`
		// Chosen is the step's cell, if the table chose it.
		Chosen *cell `cbor:"chosen"`
	}
}

type cell struct {
	Row    int `cbor:"row"`
	Column int `cbor:"column"`
}

func (p *planner) Parts() []checkpoint.Part {
	return []checkpoint.Part{p.steps.Part(), checkpoint.Value("step", 1, &p.s)}
}

func (p *planner) Observe(v strategy.View, news strategy.News) {
	p.steps.Observe(v, news)
	switch news := news.(type) {
	case strategy.Released:
		for _, event := range news {
			p.s.Summary.Visit(event)
		}
	case strategy.Dropped:
		p.s.Chosen = nil
	}
}

func (p *planner) Plan(v strategy.View, request protocol.Request) strategy.Plan {
	if !p.steps.Due(v, params.step) {
		return p.steps.Wait(v, params.step)
	}
	all := p.steps.Choices(v.Faults().Condition(), request.Offers)
	row, reward := p.learn(v, all)
	move, tending := p.steps.Tend(v, all, request.Offers, params.step)
	if !tending {
		move = p.choose(v, row, all, request.Offers)
	}
	plan := p.steps.Begin(v, move, reward, params.step)
	plan.Warnings = append(plan.Warnings, p.campaign.states.Warnings()...)
	return plan
}

// learn scores the step, and returns the state that it led to.
func (p *planner) learn(v strategy.View, all []fault.Choice) (row int, reward float64) {
	signature, chosen := v.Kinds().Sign(p.s.Summary.Summary()), p.s.Chosen
	p.s.Summary.Reset()
	p.s.Chosen = nil
	row, isNew := p.campaign.states.Classify(&signature)
	if chosen == nil {
		return row, 0
	}
	// A fault that did nothing can't be left unscored: values only fall, so it would soon be the best.
	if reward = params.familiar; isNew && !v.Step().Record.Failed && strategy.Instructive(v) {
		reward = params.novel
	}
	_, columns := p.campaign.columns(all)
	p.campaign.learned.Table.Learn(chosen.Row, chosen.Column, reward, row, columns)
	return row, reward
}

// choose picks a kind of fault, allowed now or not, and leaves its value to chance.
func (p *planner) choose(v strategy.View, row int, all []fault.Choice, offers []protocol.Offer) episode.Move {
	table, random := &p.campaign.learned.Table, p.steps.Random
	groups, columns := p.campaign.columns(all)
	picked := table.Choose(random, row, columns)
	p.s.Chosen = &cell{row, columns[picked]}
	options := slices.DeleteFunc(all, func(c fault.Choice) bool { return c.Group != groups[picked] })
	why := fmt.Sprintf("%s, valued at %.2f in state %d", groups[picked], table.Value(row, columns[picked]), row)
	move := p.steps.Take(v, options[random.IntN(len(options))], offers, fault.Aim{}, why)
	move.Window.Length = params.step
	return move
}
