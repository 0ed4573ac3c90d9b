package repro

import (
	"slices"
	"time"

	"qnemesis/internal/strategy/replay"
)

const (
	// leadIn lets a new cluster elect a leader and take some writes.
	leadIn = 5 * time.Second
	// longLeadIn gives it time for more, such as a snapshot.
	longLeadIn = 25 * time.Second
	minTail    = 5 * time.Second
	maxGap     = time.Minute
	// grain keeps times short enough to read.
	grain = 10 * time.Millisecond
	// earlyArming is how much sooner a strike's event may come in another run.
	earlyArming = 2 * time.Second
)

// vary returns the nth variation of a candidate.
func (s *search) vary(candidate Schedule, n int) Schedule {
	switch {
	case n == 0 && s.effort == 1:
		return candidate
	case n%2 == 0:
		// The same seed elects the same first leader, so the nodes keep their roles.
		return retime(candidate, func(_ int, gap time.Duration) time.Duration {
			return time.Duration(float64(gap)*(0.85+0.3*s.random.Float64())) + s.upTo(5*grain)
		})
	}
	candidate.Seed = newSeed(s.random)
	return startAt(candidate, leadIn+s.upTo(longLeadIn-leadIn))
}

func (s *search) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

// retime changes the gap before each op.
func retime(s Schedule, change func(position int, gap time.Duration) time.Duration) Schedule {
	ops := slices.Clone(s.Ops)
	var before, after time.Duration
	for i, op := range s.Ops {
		after += change(i, op.At-before).Round(grain)
		before, ops[i].At = op.At, after
	}
	s.Ops = ops
	return s
}

func startAt(s Schedule, start time.Duration) Schedule {
	return retime(s, func(position int, gap time.Duration) time.Duration {
		if position == 0 {
			return start
		}
		return gap
	})
}

func capGaps(s Schedule, limit time.Duration) Schedule {
	return retime(s, func(_ int, gap time.Duration) time.Duration { return min(gap, limit) })
}

// withoutBareFreezes returns a copy that lacks the freezes which no op follows.
func withoutBareFreezes(s Schedule) Schedule {
	s.Ops = slices.DeleteFunc(slices.Clone(s.Ops), func(op Op) bool { return op.F.IsZero() })
	return s
}

// loosen frees a recorded schedule from the run that it came from.
func loosen(s Schedule) Schedule {
	s = withoutBareFreezes(s)
	return retime(s, func(position int, gap time.Duration) time.Duration {
		if position > 0 && s.Ops[position].On != nil {
			gap = max(0, gap-earlyArming)
		}
		return min(gap, maxGap)
	})
}

func lastAt(s Schedule) time.Duration {
	if len(s.Ops) == 0 {
		return leadIn
	}
	return s.Ops[len(s.Ops)-1].At
}

// tailAfter allows for as long as the finding took to show after the op before it.
func tailAfter(s Schedule, found Outcome) time.Duration {
	s.Ops = s.Ops[:min(found.Reached, len(s.Ops))]
	return minTail + max(0, found.Time-lastAt(s))
}

func withTail(s Schedule, tail time.Duration) Schedule {
	if slices.ContainsFunc(s.Ops, func(op Op) bool { return op.On != nil }) {
		tail += replay.Patience
	}
	s.Until = (lastAt(s) + tail).Round(time.Second)
	return s
}
