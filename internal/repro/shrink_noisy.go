package repro

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// On a real system a replay takes a minute, and may pass although it has every fault that is needed. So this search
// keeps, for each fault, the chance that it is needed. It drops those that are least likely to be, as many at once
// as pays best, and a pass only makes them likelier: by much if the finding nearly always recurs, and by little if not.

const (
	// originalReplays measure how often the finding recurs.
	originalReplays = 3
	// A fault that is this likely to be needed is left alone.
	surelyNeeded = 0.95
	// mostErrors in a row end the search. One may be no more than a database that was slow to start.
	mostErrors = 3
)

type noisySearch struct {
	Plan
	random *rand.Rand
	all    units
	// provokers are as units.provokers gives them.
	provokers []int
	// needed is the chance for each of all, and kept are those that the best schedule has.
	needed []float64
	kept   []int
	best   Schedule
	// original is how the whole schedule has done, and accepted how it and each better one has.
	original, accepted Recurrence
	originalsLeft      int
	// openings are how many of the chief suspects to try by themselves, before anything else.
	openings []int
	styles   []Recurrence
	// doubted are the candidates that have failed once, and wait for another replay.
	doubted []*candidate
	unarmed bool
}

type candidate struct {
	schedule      Schedule
	kept, dropped []int
	style         int
	isOriginal    bool
	record        Recurrence
}

type replayed struct {
	*candidate
	outcome Outcome
	err     error
}

func searchNoisily(ctx context.Context, plan Plan, random *rand.Rand) (result Result, err error) {
	s := &noisySearch{Plan: plan, random: random, best: plan.Schedule, originalsLeft: originalReplays, styles: make([]Recurrence, len(styles))}
	s.all = split(plan.Schedule, plan.Test).healedOnce(plan.Found.Reached)
	s.needed, s.provokers = suspicion(plan, s.all), s.all.provokers(plan.Schedule)
	for i := range s.all {
		s.kept = append(s.kept, i)
	}
	if !plan.Found.Undated {
		s.openings = []int{1, 2, 4}
	}
	deadline, ended := time.Now().Add(plan.Budget), make(chan replayed)
	worked := false
	for running, errors := 0, 0; ; running-- {
		for ; running < plan.Workers && err == nil && !result.OutOfTime; running++ {
			next := s.next()
			if result.OutOfTime = next != nil && !time.Now().Before(deadline); next == nil || result.OutOfTime {
				break
			}
			result.Trials++
			go func() {
				outcome, err := plan.Replay(ctx, next.schedule)
				ended <- replayed{next, outcome, err}
			}()
		}
		if running == 0 {
			result.Schedule, result.Original = s.best, &s.original
			return result, err
		}
		if r := <-ended; r.err == nil {
			errors, worked, err = 0, true, cmp.Or(err, s.learn(r))
		} else if errors++; errors == mostErrors || ctx.Err() != nil || !worked {
			err = cmp.Or(err, r.err)
		}
	}
}

// next returns nil if there is nothing to try, unless a replay that is under way changes that.
func (s *noisySearch) next() *candidate {
	s.doubted = slices.DeleteFunc(s.doubted, func(c *candidate) bool { return len(c.kept) >= len(s.kept) })
	if len(s.doubted) > 0 {
		c := s.doubted[0]
		s.doubted = s.doubted[1:]
		return c
	}
	if c := s.opening(); c != nil {
		return c
	}
	// The whole schedule takes longest to play, and says little once a shorter one has been kept.
	if s.originalsLeft > 0 && len(s.kept) == len(s.all) {
		s.originalsLeft--
		return &candidate{schedule: s.Schedule, isOriginal: true}
	}
	for dropped := s.toDrop(); len(dropped) > 0; dropped = s.toDrop() {
		if c := s.without(dropped, s.drawStyle()); c != nil {
			return c
		}
		s.blame(dropped, 1)
	}
	return nil
}

// opening is a short trial that often ends the search, as when a node can't restart after one kill.
func (s *noisySearch) opening() *candidate {
	for len(s.openings) > 0 {
		size := s.openings[0]
		if s.openings = s.openings[1:]; size >= len(s.kept) {
			continue
		}
		order := slices.SortedStableFunc(slices.Values(s.kept), func(a, b int) int { return cmp.Compare(s.needed[b], s.needed[a]) })
		dropped := slices.DeleteFunc(slices.Clone(order[size:]), func(i int) bool {
			return slices.ContainsFunc(order[:size], func(suspect int) bool { return s.provokers[suspect] == i })
		})
		if c := s.without(dropped, 0); c != nil && len(dropped) > 0 {
			return c
		}
	}
	return nil
}

// without returns nil if the test doesn't allow what is left.
func (s *noisySearch) without(dropped []int, style int) *candidate {
	c := &candidate{dropped: dropped, style: style}
	var chosen units
	for _, i := range s.kept {
		if !slices.Contains(dropped, i) {
			c.kept, chosen = append(c.kept, i), append(chosen, s.all[i])
		}
	}
	var err error
	if c.schedule, err = s.styled(chosen.from(s.Schedule), style).Checked(s.Test); err != nil {
		return nil
	}
	return c
}

// toDrop has the most faults that can be expected to go. Their order is shaken, so that workers try different ones.
func (s *noisySearch) toDrop() (dropped []int) {
	shaken := make([]float64, len(s.needed))
	for i, chance := range s.needed {
		shaken[i] = chance * math.Exp(s.random.NormFloat64()/2)
	}
	for _, i := range s.kept {
		if provoker := s.provokers[i]; provoker >= 0 {
			shaken[provoker] = max(shaken[provoker], shaken[i])
		}
	}
	order := slices.DeleteFunc(slices.Clone(s.kept), func(i int) bool { return s.needed[i] >= surelyNeeded })
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(shaken[a], shaken[b]) })
	spared, most := 1.0, 0.0
	for n, i := range order {
		if spared *= 1 - s.needed[i]; spared*float64(n+1) > most {
			dropped, most = order[:n+1], spared*float64(n+1)
		}
	}
	return dropped
}

// recurs is the chance that a schedule with all that is needed fails.
func (s *noisySearch) recurs() float64 {
	return float64(s.accepted.Reproduced+1) / float64(s.accepted.Replays+2)
}

// blame is Bayes's rule for a pass without some faults.
func (s *noisySearch) blame(dropped []int, recurs float64) {
	spared := 1.0
	for _, i := range dropped {
		spared *= 1 - s.needed[i]
	}
	for _, i := range dropped {
		s.needed[i] = min(surelyNeeded, s.needed[i]/(1-recurs*spared))
	}
}

func (s *noisySearch) learn(r replayed) error {
	failed := r.outcome.Failed
	if s.unarmed = r.outcome.Unarmed; r.isOriginal {
		s.original.Add(failed)
		s.accepted.Add(failed)
		return nil
	}
	r.record.Add(failed)
	s.styles[r.style].Add(failed)
	// One failure is as much as a rare original has shown. If that is reliable, luck must not replace it.
	enough := 2
	if s.original.Replays == originalReplays && 2*s.original.Reproduced < originalReplays {
		enough = 1
	}
	switch {
	case r.record.Reproduced >= enough && len(r.kept) < len(s.kept):
		return s.accept(r.candidate)
	case r.record.Reproduced == 0, float64(r.record.Replays) > 1+2/s.recurs():
		s.blame(r.dropped, s.recurs())
	default:
		s.doubted = append(s.doubted, r.candidate)
	}
	return nil
}

func (s *noisySearch) accept(c *candidate) error {
	s.best, s.kept = c.schedule, c.kept
	// Its first failure is what it was picked for, and says nothing of how often it fails.
	s.accepted.Replays, s.accepted.Reproduced = s.accepted.Replays+c.record.Replays-1, s.accepted.Reproduced+c.record.Reproduced-1
	if s.Kept == nil {
		return nil
	}
	return s.Kept(s.best)
}
