package repro

import (
	"math"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/repro/schedule"
	"qnemesis/learner"
	"qnemesis/nemesis"
)

const (
	// longHold is how long the last faults are held, for the clients to run into them.
	longHold = 10 * time.Second
	// longestRest bounds a stretch with no fault in force.
	longestRest = 8 * time.Second
	// nearby is how quickly a fault's distance in time from a finding makes it less of a suspect.
	nearby = 5 * time.Second
	// usuallyNeeded is how many faults most bugs take.
	usuallyNeeded = 2
)

// suspicion is each fault's chance of being needed, before any replay. Strikes are suspect, and so are
// faults near the finding's moment, above all on its node. They may follow it, as a kill does the write that it loses.
func suspicion(plan Plan, all units) (needed []float64) {
	ops, found := plan.Schedule.Ops, plan.Found
	for _, u := range all {
		op := ops[u.positions[0]]
		chance := usuallyNeeded / float64(len(all)+usuallyNeeded)
		if op.On != nil {
			chance *= 2
		}
		if !found.Undated {
			distance := max(0, op.At-found.Time, found.Time-ops[u.healed].At)
			weight := 0.4
			if slices.ContainsFunc(op.Value.Items, func(node edn.Value) bool { return node.Text == found.Node }) {
				weight = 0.6
			}
			chance = chance/3 + weight*math.Exp(-distance.Seconds()/nearby.Seconds())
		}
		needed = append(needed, min(chance, 0.7))
	}
	return needed
}

// styles are ways to play some of a run's faults on a real system, where the leader and the timing
// differ from run to run, and starting a run costs more than a longer fault does.
var styles = []func(Schedule, nemesis.Setup) Schedule{
	func(s Schedule, test nemesis.Setup) Schedule { return startAt(capRests(s, test), leadIn) },
	func(s Schedule, test nemesis.Setup) Schedule {
		return holdLonger(startAt(capRests(s, test), leadIn), test)
	},
	func(s Schedule, test nemesis.Setup) Schedule {
		return atPrimaries(startAt(capRests(s, test), leadIn), test)
	},
	// A database may need time to build up something, such as a snapshot.
	func(s Schedule, _ nemesis.Setup) Schedule { return capGaps(s, maxGap) },
}

// drawStyle favours those that have given the finding.
func (s *noisySearch) drawStyle() int {
	weights := make([]float64, len(styles))
	for i, record := range s.styles {
		weights[i] = math.Pow(float64(2*record.Reproduced+1)/float64(record.Replays+2), 2)
	}
	return learner.Draw(s.random, weights)
}

func (s *noisySearch) styled(faults Schedule, style int) Schedule {
	if s.unarmed {
		faults = withoutBareFreezes(faults)
	} else {
		faults = loosen(faults)
	}
	if faults = styles[style](faults, s.Test).Impatient(); style == len(styles)-1 {
		faults.Patience = 0
	}
	tail := minTail
	if !s.Found.Undated {
		tail = tailAfter(s.Schedule, s.Found)
	}
	faults.Until = (lastAt(faults) + tail).Round(time.Second)
	return faults
}

func capRests(s Schedule, test nemesis.Setup) Schedule {
	all := split(s, test)
	return retime(s, func(position int, gap time.Duration) time.Duration {
		if slices.ContainsFunc(all, func(u unit) bool { return u.positions[0] < position && position <= u.healed }) {
			return gap
		}
		return min(gap, longestRest)
	})
}

// holdLonger puts back the healing that follows the last fault.
func holdLonger(s Schedule, test nemesis.Setup) Schedule {
	healing := len(s.Ops)
	for healing > 0 && !schedule.Harms(s.Ops[healing-1], test) {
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
	test, leader := fault.CatalogueOf(setup), edn.Keyword(schedule.Primaries)
	for i, op := range s.Ops {
		if listed := test.Fault(op.F.Name()); listed != nil && op.On == nil && test.HitsOne(op.Value) && test.Allows(listed, leader) {
			s.Ops[i].Value = leader
		}
	}
	return s
}
