package adaptive_test

import (
	"slices"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
)

// partitionsOnly is a test whose clients always succeed, so nothing that it sees says how long a fault should stand.
func partitionsOnly(t *testing.T, seed int64, change func(*protocol.Setup)) *enginetest.Test {
	setup := enginetest.CombinedSetup(seed)
	setup.Faults = setup.Faults[2:3]
	change(&setup)
	return enginetest.Start(t, protocol.Adaptive, setup)
}

// stood returns how long each fault with an :f was left until its healing.
func stood(x *enginetest.Test, f, undo string) (lengths []time.Duration) {
	since := time.Duration(0)
	for _, step := range x.Steps {
		switch step.F {
		case f:
			since = step.Completed
		case undo:
			lengths = append(lengths, step.Start-since)
		}
	}
	return lengths
}

func partitionLengths(x *enginetest.Test) []time.Duration {
	return stood(x, "start-partition", "stop-partition")
}

func TestEveryScaleOfLengthGetsItsShareOfTheTime(t *testing.T) {
	x := partitionsOnly(t, 1, func(*protocol.Setup) {})
	x.RunFor(time.Hour)
	limits := []time.Duration{1600 * time.Millisecond, 6400 * time.Millisecond, 25600 * time.Millisecond, time.Hour}
	spent := make([]time.Duration, len(limits))
	for _, length := range partitionLengths(x) {
		scale, _ := slices.BinarySearch(limits, length)
		spent[scale] += length
	}
	if slices.Min(spent) < 3*time.Minute || slices.Max(partitionLengths(x)) < time.Minute {
		t.Errorf("partitions of up to %v stood for %v of an hour, and the longest for %v", limits, spent, slices.Max(partitionLengths(x)))
	}
}

func TestALengthThatSuitsNoFaultIsNoReasonToDoNothing(t *testing.T) {
	for seed := range int64(10) {
		setup := enginetest.CombinedSetup(seed)
		setup.Nodes, setup.Faults, setup.Delay = setup.Nodes[:1], setup.Faults[:1], 10*time.Second
		x := enginetest.Start(t, protocol.Adaptive, setup)
		x.Client(edn.OK)
		if x.NextOp(); x.Now > 8*time.Second {
			t.Errorf("seed %d: the only node was first killed at %v", seed, x.Now)
		}
	}
}

func TestTheTestsOwnDelayIsOutlastedInTheFirstMinute(t *testing.T) {
	for _, delay := range []time.Duration{5 * time.Second, 20 * time.Second} {
		for seed := range int64(20) {
			x := partitionsOnly(t, seed, func(setup *protocol.Setup) { setup.Delay = delay })
			x.RunFor(time.Minute)
			if lengths := partitionLengths(x); slices.Max(append(lengths, 0)) < delay {
				t.Errorf("seed %d, with a delay of %v: partitions stood for %v", seed, delay, lengths)
			}
		}
	}
}

func TestLengthsKeepToTheUsersBounds(t *testing.T) {
	const shortest, longest, lateness = 2 * time.Second, 5 * time.Second, time.Second
	for seed := range int64(5) {
		x := triggeredTest(t, protocol.Adaptive, 0, 1, 2)
		rerunWith(x, func(setup *protocol.Setup) {
			setup.Seed, setup.Delay, setup.ShortestHold, setup.LongestHold = seed, 30*time.Second, shortest, longest
		})
		strikeAll(x, 20*time.Minute, func(string) bool { return true })
		for f, undo := range map[string]string{"kill": "start", "pause": "resume", "start-partition": "stop-partition"} {
			if lengths := stood(x, f, undo); slices.Min(lengths) < shortest || slices.Max(lengths) > longest+lateness {
				t.Errorf("seed %d: %s stood for %v to %v", seed, f, slices.Min(lengths), slices.Max(lengths))
			}
		}
	}
}

func TestOtherFaultsHappenDuringALongHold(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	x.RunFor(time.Hour)
	var since time.Duration
	var others, accompanied, alone int
	for _, step := range x.Steps {
		switch long := step.Start-since > 10*time.Second; {
		case step.F == "start-partition":
			since, others = step.Completed, 0
		case step.F == "kill", step.F == "pause":
			others++
		case step.F == "stop-partition" && long && others > 0:
			accompanied++
		case step.F == "stop-partition" && long:
			alone++
		}
	}
	if accompanied < 5 || alone < 2 {
		t.Errorf("%d long partitions had other faults beside them, and %d had none", accompanied, alone)
	}
}

func TestAnOfferedFaultIsHeldToo(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, protocol.Setup{Name: "cycle", Nodes: enginetest.FiveNodes, Delay: 8 * time.Second})
	cycle := []protocol.Offer{{F: edn.Keyword("start")}, {F: edn.Keyword("stop"), Heals: true}}
	for x.Now < time.Minute {
		x.Offers = cycle[len(x.Ops)%2:][:1]
		x.Turn()
	}
	if lengths := stood(x, "start", "stop"); slices.Max(lengths) < 8*time.Second || slices.Min(lengths) > 2*time.Second {
		t.Errorf("it stood for %v", lengths)
	}
}

// longestTogether is how long two faults stood together, in a test whose clients then all fail or all succeed.
func longestTogether(t *testing.T, outcome edn.OpType) (longest time.Duration) {
	x := triggeredTest(t, protocol.Adaptive, 1, 2)
	x.Quiet = true
	for since := time.Duration(0); x.Now < time.Hour; {
		both := len(suffering(x, "pause", "resume")) > 0 && len(suffering(x, "start-partition", "stop-partition")) > 0
		if !both {
			since = x.Now
		}
		if x.Turn(); both {
			longest = max(longest, x.Now-since)
			x.Client(outcome)
		} else {
			x.Client(edn.OK)
		}
	}
	return longest
}

func TestFaultsThatTogetherStopEveryClientAreCutShort(t *testing.T) {
	if stalled, working := longestTogether(t, edn.Fail), longestTogether(t, edn.OK); stalled > 10*time.Second || working < 15*time.Second {
		t.Errorf("two faults stood together for %v with no progress, and for %v with it", stalled, working)
	}
}
