package adaptive_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
)

// strikeAll fires the first trigger of every step, and counts the triggers that were armed by their source.
func strikeAll(x *enginetest.Test, d time.Duration, freezes func(kind string) bool) map[string]int {
	armed := map[string]int{}
	eachTrigger(x, d, func(trigger protocol.Trigger) {
		armed[signal.SourceOf(trigger.Kind)]++
		_, err := x.Run.Fire(protocol.Firing{Trigger: trigger.ID, Node: "n2", Time: x.Now, Frozen: trigger.Freeze && freezes(trigger.Kind)})
		x.Must(err)
	})
	return armed
}

func startUpLines(n int) (kinds []string) {
	for line := range n {
		kinds = append(kinds, fmt.Sprint("start-up:", line))
	}
	return kinds
}

func TestStrikesLeaveRoomForOtherFaults(t *testing.T) {
	x := triggeredTest(t, protocol.Adaptive, 0, 1, 2)
	x.Events = func(op protocol.Op) []string { return []string{fmt.Sprint("kind ", op.Decision%150)} }
	strikeAll(x, 30*time.Minute, func(string) bool { return true })
	doc := x.Run.Document()
	if got := float64(doc.Strikes) / float64(doc.Faults); got < 0.3 || got > 0.5 {
		t.Errorf("%d of %d faults were strikes", doc.Strikes, doc.Faults)
	}
}

func TestKindsThatComeInACrowdAreArmedLessEach(t *testing.T) {
	const lines = 60
	x := triggeredTest(t, protocol.Adaptive, 0, 1, 2)
	rerunWith(x, func(setup *protocol.Setup) { setup.Without = []protocol.Part{protocol.Learning} })
	x.Events = func(op protocol.Op) []string {
		return map[string][]string{"start": startUpLines(lines), "stop-partition": {"alone:1"}}[op.F.Name()]
	}
	armed := map[string]int{}
	eachTrigger(x, time.Hour, func(trigger protocol.Trigger) { armed[signal.SourceOf(trigger.Kind)]++ })
	if armed["start-up"] == 0 || armed["alone"] < 5*armed["start-up"]/lines {
		t.Errorf("armed %v, with %d kinds of start-up", armed, lines)
	}
}

func TestASourceThatCannotFreezeIsArmedLess(t *testing.T) {
	x := triggeredTest(t, protocol.Adaptive, 0)
	x.Events = func(op protocol.Op) []string {
		return map[string][]string{"start": {"log:started", "fn:start"}}[op.F.Name()]
	}
	armed := strikeAll(x, 2*time.Hour, func(kind string) bool { return strings.HasPrefix(kind, "fn:") })
	if armed["log"] == 0 || 3*armed["log"] > 2*armed["fn"] {
		t.Errorf("armed %v", armed)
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
