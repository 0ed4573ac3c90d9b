package repro

import (
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/strategy/replay"
	"qnemesis/nemesis"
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
	// longHold is how long the last faults are held where runs differ, for the clients to run into them.
	longHold = 10 * time.Second
)

// realVariations are for a real system, where the leader and the timing differ
// from run to run, and starting a run costs more than a longer fault does.
var realVariations = []func(Schedule, nemesis.Setup) Schedule{
	holdLonger,
	func(s Schedule, _ nemesis.Setup) Schedule { return s },
	atPrimaries,
	rotate,
}

// vary returns the nth variation of a candidate.
func (s *search) vary(candidate Schedule, n int) Schedule {
	switch {
	case !s.Exact:
		return realVariations[n%len(realVariations)](startAt(candidate, leadIn), s.Test)
	case n == 0 && s.effort == 1:
		return candidate
	case n%2 == 0:
		// The same seed elects the same first leader, so the nodes keep their roles.
		return retime(candidate, func(_ int, gap time.Duration) time.Duration {
			return time.Duration(float64(gap)*(0.85+0.3*s.random.Float64())) + s.upTo(5*grain)
		})
	}
	candidate.Seed = s.newSeed()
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

// withoutEvents is the schedule as a test with no agent plays it, which needs no time to wait for them.
func withoutEvents(s Schedule) Schedule {
	s = withoutBareFreezes(s)
	for i := range s.Ops {
		s.Ops[i].On = nil
	}
	return s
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

// holdLonger puts back the healing that follows the last fault.
func holdLonger(s Schedule, test nemesis.Setup) Schedule {
	healing := len(s.Ops)
	for healing > 0 && !harms(s.Ops[healing-1], test) {
		healing--
	}
	return retime(s, func(position int, gap time.Duration) time.Duration {
		if position == healing {
			return max(gap, longHold)
		}
		return gap
	})
}

// atPrimaries aims each op that hits one node at whoever leads, if the test allows that.
func atPrimaries(s Schedule, setup nemesis.Setup) Schedule {
	s = holdLonger(s, setup)
	test, leader := fault.CatalogueOf(setup), edn.Keyword(primaries)
	for i, op := range s.Ops {
		if listed := test.Fault(op.F.Name()); listed != nil && op.On == nil && test.HitsOne(op.Value) && test.Allows(listed, leader) {
			s.Ops[i].Value = leader
		}
	}
	return s
}

// rotate gives each node's part to the next node.
func rotate(s Schedule, test nemesis.Setup) Schedule {
	next := func(name string) string {
		if i := slices.Index(test.Nodes, name); i >= 0 {
			return test.Nodes[(i+1)%len(test.Nodes)]
		}
		return name
	}
	s.Ops = slices.Clone(s.Ops)
	for i, op := range s.Ops {
		if s.Ops[i].Value = renameNodes(test.Nodes, op.Value, next); op.On != nil {
			s.Ops[i].On = new(*op.On)
			s.Ops[i].On.Node = next(op.On.Node)
		}
	}
	return s
}
