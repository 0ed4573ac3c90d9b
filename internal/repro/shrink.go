package repro

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"qnemesis/nemesis"
)

// Outcome is what came of one replay.
type Outcome struct {
	// Failed says that it had a finding with the schedule's signature.
	Failed bool
	// Time is that finding's, and Reached counts the ops that had had their turn by then.
	Time    time.Duration
	Reached int
	// Played is the ops as they ran, if that is known.
	Played []Op
	// Unarmed says that the test had no agent, so strikes ran at their times.
	Unarmed bool
	// Landings holds, by an op's position, what a node was doing when the op hit it.
	Landings map[int]Event
}

// Replay plays a schedule once.
type Replay func(context.Context, Schedule) (Outcome, error)

// Plan is what to shrink, and how.
type Plan struct {
	Schedule Schedule
	// Found is the finding's outcome under Schedule.
	Found  Outcome
	Test   nemesis.Setup
	Replay Replay
	// Exact says that a schedule and a seed always give the same run, and that replays are cheap.
	Exact bool
	// Budget bounds the search. A replay that has begun is allowed to end.
	Budget time.Duration
	// Replays is how many fresh replays follow the search.
	Replays int
	// Kept is told of each better schedule.
	Kept func(Schedule) error
}

// Result is the shortest schedule found, and how well it does.
type Result struct {
	Schedule     Schedule `json:"-"`
	FaultsBefore int      `json:"faults-before"`
	FaultsAfter  int      `json:"faults-after"`
	// Reproduced is how many of the fresh Replays had the finding.
	Reproduced int `json:"reproduced"`
	Replays    int `json:"replays"`
	// OtherSeeds is the same count with a new seed each time, where replays are exact.
	OtherSeeds *int `json:"reproduced-on-other-seeds,omitempty"`
	// Trials counts the replays of the search.
	Trials    int  `json:"trials"`
	OutOfTime bool `json:"out-of-time"`
}

const (
	// confirmations is how often a candidate must fail where runs differ, so
	// that one lucky failure doesn't replace a reliable schedule.
	confirmations = 3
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
	unarmed bool
	// effort is how many variations of a candidate are tried.
	effort       int
	trials, kept int
	// err ends the search: every later attempt fails at once.
	err error
}

// Shrink looks for the fewest faults that bring a finding back, within the budget. It only
// ever keeps a schedule that the test allows and that it has seen give the finding. What
// it reports of the result comes from fresh replays, which played no part in choosing it.
func Shrink(ctx context.Context, plan Plan) (Result, error) {
	end := time.Now().Add(plan.Budget)
	s := &search{
		Plan: plan, ctx: ctx, random: rand.New(rand.NewPCG(uint64(plan.Schedule.Seed), 0)),
		best: plan.Schedule, outcome: plan.Found, tail: tailAfter(plan.Schedule, plan.Found), deadline: end,
	}
	if plan.Exact {
		s.deadline = end.Add(-plan.Budget / 10)
	}
	s.dropFaults()
	result := Result{FaultsBefore: plan.Schedule.Faults(plan.Test), OutOfTime: errors.Is(s.err, errOutOfTime)}
	if plan.Exact && (s.err == nil || result.OutOfTime) {
		s.err, s.deadline = nil, end
		s.shorten()
	}
	result.Schedule, result.FaultsAfter, result.Trials = s.best, s.faults(), s.trials
	if s.err != nil && !errors.Is(s.err, errOutOfTime) {
		return result, s.err
	}
	return result, s.measure(&result)
}

func (s *search) faults() int { return s.best.Faults(s.Test) }

// dropFaults goes round with more and more variations of each candidate.
func (s *search) dropFaults() {
	if s.Exact && s.outcome.Landings == nil {
		if outcome := s.trial(s.best); outcome.Failed {
			s.outcome = outcome
		}
	}
	for s.effort = 1; s.err == nil && s.faults() > 0; {
		kept := s.kept
		s.trySuffixes()
		if s.Exact && s.kept == kept {
			s.tryStretches()
		}
		if !s.Exact || s.kept == kept {
			s.trySubsets()
		}
		switch {
		case s.Exact && s.kept > kept:
			s.effort = 1
		case s.Exact && s.effort < effortPerFault*s.faults():
			s.effort *= 4
		case !s.Exact && (s.kept == 0 || s.faults() > 1) && s.effort < 2*len(realVariations):
			s.effort *= 2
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
	if !s.Exact {
		units = units.healedOnce(s.outcome.Reached)
	}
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
			if parts = max(2, parts-1); s.Exact && s.effort > 1 {
				return
			}
		case parts == len(all) || s.Exact && len(all) > s.effort*cheapFaults:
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
	tries := s.effort
	if s.Exact {
		tries = s.effort * cheapFaults / max(cheapFaults, candidate.Faults(s.Test))
	}
	if s.unarmed {
		candidate = withoutEvents(candidate)
	}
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

// confirm keeps a candidate that fails at once, and where runs differ, goes on
// failing. The more effort it has taken to get a failure, the more passes are forgiven.
func (s *search) confirm(candidate Schedule) bool {
	candidate, err := candidate.Checked(s.Test)
	if err != nil {
		return false
	}
	outcome := s.trial(candidate)
	if !outcome.Failed {
		return false
	}
	for failures, passes := 1, 0; !s.Exact && failures < confirmations; {
		if s.trial(candidate).Failed {
			failures++
		} else if passes++; passes >= s.effort || s.err != nil {
			return false
		}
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
		s.unarmed = outcome.Unarmed
	}
	return outcome
}

func (s *search) measure(result *Result) (err error) {
	result.Replays = s.Replays
	if result.Reproduced, err = s.failures(func() int64 { return s.best.Seed }); err != nil || !s.Exact {
		return err
	}
	others, err := s.failures(s.newSeed)
	result.OtherSeeds = &others
	return err
}

func (s *search) failures(seed func() int64) (n int, err error) {
	for range s.Replays {
		candidate := s.best
		candidate.Seed = seed()
		outcome, err := s.Replay(s.ctx, candidate)
		if err != nil {
			return n, err
		}
		if outcome.Failed {
			n++
		}
	}
	return n, nil
}

func (s *search) newSeed() int64 { return s.random.Int64N(1_000_000) }
