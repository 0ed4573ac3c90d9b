package repro

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// An exact search gives up after a fruitless round of this many variations for each fault that is left.
	effortPerFault = 16
	// cheapFaults is the most faults that a candidate can have and still get all of a round's variations.
	cheapFaults = 8
)

var errOutOfTime = errors.New("out of time")

type search struct {
	Plan
	ctx      context.Context
	random   *rand.Rand
	deadline time.Time
	// tail is how long a candidate runs on after its last op.
	tail time.Duration

	best    Schedule
	outcome Outcome
	// effort is how many variations of a candidate are tried.
	effort       int
	trials, kept int
	// err ends the search: every later attempt fails at once.
	err error
}

// searchExactly is for the simulated cluster, where a schedule that has failed once always does.
func searchExactly(ctx context.Context, plan Plan, random *rand.Rand) (Result, error) {
	end := time.Now().Add(plan.Budget)
	s := &search{
		Plan: plan, ctx: ctx, random: random,
		best: plan.Schedule, outcome: plan.Found, tail: tailAfter(plan.Schedule, plan.Found), deadline: end.Add(-plan.Budget / 10),
	}
	s.dropFaults()
	outOfTime := errors.Is(s.err, errOutOfTime)
	if s.err == nil || outOfTime {
		s.err, s.deadline = nil, end
		s.shorten()
	}
	if errors.Is(s.err, errOutOfTime) {
		s.err = nil
	}
	return Result{Schedule: s.best, Trials: s.trials, OutOfTime: outOfTime}, s.err
}

func (s *search) faults() int { return s.best.Faults(s.Test) }

// dropFaults goes round with more and more variations of each candidate.
func (s *search) dropFaults() {
	if s.outcome.Landings == nil {
		if outcome := s.trial(s.best); outcome.Failed {
			s.outcome = outcome
		}
	}
	for s.effort = 1; s.err == nil && s.faults() > 0; {
		kept := s.kept
		s.trySuffixes()
		if s.kept == kept {
			s.tryStretches()
		}
		if s.kept == kept {
			s.trySubsets()
		}
		switch {
		case s.kept > kept:
			s.effort = 1
		case s.effort < effortPerFault*s.faults():
			s.effort *= 4
		default:
			return
		}
	}
}

// trySuffixes moves the last few faults before the finding to the start of a
// run. Most findings need no more, and such runs are short.
func (s *search) trySuffixes() {
	all := split(s.best, s.Test)
	units := all.before(s.outcome.Reached)
	for n, tried := 1, 0; n < 2*len(units); n *= 2 {
		suffix := units.last(n)
		if len(suffix) == tried || len(suffix) == len(all) {
			continue
		}
		if tried = len(suffix); s.try(startAt(s.keep(suffix), leadIn)) {
			return
		}
	}
}

// trySubsets is delta debugging: each part alone, then all but each part, then smaller parts.
func (s *search) trySubsets() {
	for parts := 2; s.err == nil; {
		all := split(s.best, s.Test)
		if len(all) <= 1 {
			_ = len(all) == 1 && s.try(s.keep(nil))
			return
		}
		parts = min(parts, len(all))
		switch {
		case slices.ContainsFunc(all.subsets(parts), func(subset units) bool { return s.try(s.keep(subset)) }):
			if parts = max(2, parts-1); s.effort > 1 {
				return
			}
		case parts == len(all) || len(all) > s.effort*cheapFaults:
			return
		default:
			parts *= 2
		}
	}
}

// keep makes a candidate of some of the best schedule's faults.
func (s *search) keep(chosen units) Schedule { return chosen.from(s.best) }

// shorten cuts the waiting out of the best schedule.
func (s *search) shorten() {
	s.effort = effortPerFault
	s.settle()
	for _, gap := range []time.Duration{20 * time.Second, 5 * time.Second, 2 * time.Second} {
		shorter := startAt(capGaps(s.best, gap), leadIn)
		if lastAt(shorter) < lastAt(s.best)-time.Second {
			s.try(shorter)
		}
	}
	s.settle()
	trimmed := s.best
	trimmed.Until = max(lastAt(trimmed), s.outcome.Time).Truncate(time.Second) + time.Second
	if trimmed.Until < s.best.Until {
		s.confirm(trimmed)
	}
}

// settle rewrites the best schedule as it ran, if any op of it waited in vain or for long.
func (s *search) settle() {
	near := func(op, played Op) bool {
		return (op.On == nil) == (played.On == nil) && op.Value.Name() == played.Value.Name() && played.At-op.At < earlyArming
	}
	if s.outcome.Played == nil || slices.EqualFunc(s.best.Ops, s.outcome.Played, near) {
		return
	}
	settled := s.best
	settled.Ops = slices.Clone(s.outcome.Played)
	for i := range settled.Ops {
		settled.Ops[i].At = settled.Ops[i].At.Truncate(grain)
	}
	if !s.confirm(settled) {
		settled.Ops = s.outcome.Played
		s.confirm(settled)
	}
}

// try reports whether some variation of a candidate has become the best schedule.
func (s *search) try(candidate Schedule) bool {
	tries := s.effort * cheapFaults / max(cheapFaults, candidate.Faults(s.Test))
	if s.kept == 0 {
		candidate = loosen(candidate)
	}
	for i := 0; i < tries && s.err == nil; i++ {
		if varied := s.vary(candidate, i); s.confirm(withTail(varied, s.tail)) {
			return true
		}
	}
	return false
}

// confirm keeps a candidate that fails.
func (s *search) confirm(candidate Schedule) bool {
	candidate, err := candidate.Checked(s.Test)
	if err != nil {
		return false
	}
	outcome := s.trial(candidate)
	if !outcome.Failed {
		return false
	}
	s.best, s.outcome, s.kept = candidate, outcome, s.kept+1
	if s.Kept != nil {
		s.err = s.Kept(candidate)
	}
	return true
}

func (s *search) trial(candidate Schedule) (outcome Outcome) {
	if s.err == nil && !time.Now().Before(s.deadline) {
		s.err = errOutOfTime
	}
	if s.err == nil {
		s.trials++
		outcome, s.err = s.Replay(s.ctx, candidate)
	}
	return outcome
}
