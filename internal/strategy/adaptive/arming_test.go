package adaptive_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
)

// strikeAll fires the first trigger of every step, and counts the strikes by their source.
func strikeAll(x *enginetest.Test, d time.Duration, freezes func(kind string) bool) map[string]int {
	struck := map[string]int{}
	eachTrigger(x, d, func(trigger protocol.Trigger) {
		strike, err := x.Run.Fire(protocol.Firing{Trigger: trigger.ID, Node: "n2", Time: x.Now, Frozen: trigger.Freeze && freezes(trigger.Kind)})
		if x.Must(err); strike.Decision != 0 {
			struck[signal.SourceOf(trigger.Kind)]++
		}
	})
	return struck
}

func startUpLines(n int) (kinds []string) {
	for line := range n {
		kinds = append(kinds, fmt.Sprint("start-up:", line))
	}
	return kinds
}

func TestEndlessStrikesLeaveTimeForLongFaults(t *testing.T) {
	x := triggeredTest(t, protocol.Adaptive, 0, 1, 2)
	x.Events = func(op protocol.Op) []string { return []string{fmt.Sprint("kind ", op.Decision%150)} }
	strikeAll(x, 30*time.Minute, func(string) bool { return true })
	var long time.Duration
	for _, length := range slices.Concat(stood(x, "kill", "start"), stood(x, "pause", "resume"), partitionLengths(x)) {
		if length > 6400*time.Millisecond {
			long += length
		}
	}
	if doc := x.Run.Document(); long < 6*time.Minute || 3*doc.Strikes < doc.Faults {
		t.Errorf("long faults stood for %v of half an hour, and %d of %d faults were strikes", long, doc.Strikes, doc.Faults)
	}
}

func TestKindsThatComeInACrowdAreStruckLessEach(t *testing.T) {
	const lines = 60
	x := triggeredTest(t, protocol.Adaptive, 0, 1, 2)
	rerunWith(x, func(setup *protocol.Setup) { setup.Without = []protocol.Part{protocol.Learning} })
	x.Events = func(op protocol.Op) []string {
		return map[string][]string{"start": startUpLines(lines), "stop-partition": {"few:1", "few:2", "few:3"}}[op.F.Name()]
	}
	struck := strikeAll(x, 2*time.Hour, func(string) bool { return true })
	if struck["start-up"] == 0 || struck["few"]/3 < 2*struck["start-up"]/lines {
		t.Errorf("struck %v, with %d kinds of start-up", struck, lines)
	}
}

func TestEachFileOperationOfAStartUpIsStruckBeforeAnyIsAgain(t *testing.T) {
	var startUp, struck []string
	for i := range 6 {
		startUp = append(startUp, fmt.Sprint("file:sync ", string(rune('g'+i))))
	}
	x := triggeredTest(t, protocol.Adaptive, 0)
	rerunWith(x, func(setup *protocol.Setup) {
		powerLoss := setup.Faults[0]
		powerLoss.F, powerLoss.Effect = edn.Keyword("power-loss"), protocol.Kill
		setup.Faults, setup.Without = append(setup.Faults, powerLoss), []protocol.Part{protocol.Learning}
	})
	x.Events = func(op protocol.Op) []string { return map[string][]string{"start": startUp}[op.F.Name()] }
	for x.Now < time.Hour && len(struck) < len(startUp) {
		decision := x.Turn()
		if decision.Op == nil || decision.Op.F.Name() != "start" || len(decision.Triggers) == 0 {
			continue
		}
		// The earliest that is armed is the one that fires.
		first := slices.MinFunc(decision.Triggers, func(a, b protocol.Trigger) int { return strings.Compare(a.Kind, b.Kind) })
		_, err := x.Run.Fire(protocol.Firing{Trigger: first.ID, Node: "n2", Time: x.Now, Frozen: first.Freeze})
		x.Must(err)
		struck = append(struck, first.Kind)
	}
	if !slices.Equal(struck, startUp) {
		t.Errorf("struck %q", struck)
	}
}

func TestScratchFilesAndAFaultsOwnEchoAreHardlyStruck(t *testing.T) {
	x, struck := triggeredTest(t, protocol.Adaptive, 0), map[string]int{}
	x.Events = func(op protocol.Op) []string {
		return map[string][]string{"start": {"proc:start", "file:create .probe", "file:unlink .probe", "file:create meta", "file:sync meta"}}[op.F.Name()]
	}
	eachTrigger(x, 2*time.Hour, func(trigger protocol.Trigger) {
		strike, err := x.Run.Fire(protocol.Firing{Trigger: trigger.ID, Node: "n2", Time: x.Now, Frozen: trigger.Freeze})
		if x.Must(err); strike.Decision != 0 {
			struck[trigger.Kind]++
		}
	})
	if struck["proc:start"] > 0 || struck["file:create meta"] < 5*max(1, struck["file:create .probe"]) {
		t.Errorf("struck %v", struck)
	}
}

func TestASourceThatCannotFreezeIsStruckLess(t *testing.T) {
	x := triggeredTest(t, protocol.Adaptive, 0)
	x.Events = func(op protocol.Op) []string {
		return map[string][]string{"start": {"first:start", "log:started", "fn:listen"}}[op.F.Name()]
	}
	struck := strikeAll(x, 2*time.Hour, func(kind string) bool { return !strings.HasPrefix(kind, "log:") })
	if struck["log"] == 0 || 2*struck["log"] > struck["fn"] {
		t.Errorf("struck %v", struck)
	}
}

func TestAnEventIsArmedByItselfWhateverItComesAfter(t *testing.T) {
	x := triggeredTest(t, protocol.Adaptive, 0, 1, 2)
	rerunWith(x, func(setup *protocol.Setup) { setup.After = true })
	x.Events = func(op protocol.Op) []string {
		if op.F.Name() == "kill" || op.F.Name() == "pause" {
			return nil
		}
		return []string{"fn:after " + op.F.Name(), "file:rename"}
	}
	var struckAfter []string
	eachTrigger(x, 20*time.Minute, func(trigger protocol.Trigger) {
		strike, err := x.Run.Fire(protocol.Firing{Trigger: trigger.ID, Node: "n2", Time: x.Now, Frozen: trigger.Freeze})
		if x.Must(err); strike.Decision != 0 && trigger.Kind == "file:rename" {
			struckAfter = append(struckAfter, trigger.After)
		}
	})
	if len(struckAfter) == 0 || struckAfter[0] != "" || !slices.Contains(struckAfter, "fn:after start") {
		t.Errorf("it was struck after %q", struckAfter)
	}
}

func TestNothingIsArmedBesideAnOfferThatWasSlow(t *testing.T) {
	for _, took := range []time.Duration{0, 3 * time.Second} {
		x, armed := triggeredTest(t, protocol.Adaptive, 0), 0
		x.Offers = []protocol.Offer{{F: edn.Keyword("grow")}}
		for x.Now < 30*time.Minute {
			decision := x.Next()
			x.OpTime = 0
			if decision.Op != nil && decision.Op.F.Name() == "grow" {
				if x.OpTime = took; enginetest.Share(x.Ops, "grow") > 0 {
					armed += len(decision.Triggers)
				}
			}
			x.Follow(decision)
		}
		if (armed == 0) != (took > 0) {
			t.Errorf("%d triggers beside an offer that takes %v", armed, took)
		}
	}
}
