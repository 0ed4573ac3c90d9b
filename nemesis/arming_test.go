package nemesis

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// strikeAll fires the first trigger of every step, and counts the triggers that were armed by their source.
func (x *test) strikeAll(d time.Duration, freezes func(kind string) bool) map[string]int {
	armed := map[string]int{}
	x.eachTrigger(d, func(trigger Trigger) {
		armed[sourceOf(trigger.Kind)]++
		_, err := x.run.Fire(Firing{Trigger: trigger.ID, Node: "n2", Time: x.now, Frozen: trigger.Freeze && freezes(trigger.Kind)})
		x.must(err)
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
	x := triggeredTest(t, Adaptive, 0, 1, 2)
	x.events = func(op Op) []string { return []string{fmt.Sprint("kind ", op.Decision%150)} }
	x.strikeAll(30*time.Minute, func(string) bool { return true })
	doc := x.run.Document()
	if got := float64(doc.Strikes) / float64(doc.Faults); got < 0.3 || got > 0.5 {
		t.Errorf("%d of %d faults were strikes", doc.Strikes, doc.Faults)
	}
}

func TestKindsThatComeInACrowdAreArmedLessEach(t *testing.T) {
	const lines = 60
	x := triggeredTest(t, Adaptive, 0, 1, 2)
	x.run.s.Setup.Without = []Part{Learning}
	x.events = func(op Op) []string {
		return map[string][]string{"start": startUpLines(lines), "stop-partition": {"alone:1"}}[op.F.Name()]
	}
	armed := map[string]int{}
	x.eachTrigger(time.Hour, func(trigger Trigger) { armed[sourceOf(trigger.Kind)]++ })
	if armed["start-up"] == 0 || armed["alone"] < 5*armed["start-up"]/lines {
		t.Errorf("armed %v, with %d kinds of start-up", armed, lines)
	}
}

func TestASourceThatCannotFreezeIsArmedLess(t *testing.T) {
	x := triggeredTest(t, Adaptive, 0)
	x.events = func(op Op) []string {
		return map[string][]string{"start": {"log:started", "fn:start"}}[op.F.Name()]
	}
	armed := x.strikeAll(2*time.Hour, func(kind string) bool { return strings.HasPrefix(kind, "fn:") })
	if armed["log"] == 0 || 3*armed["log"] > 2*armed["fn"] {
		t.Errorf("armed %v", armed)
	}
}

func TestNothingIsArmedBesideAnOfferThatWasSlow(t *testing.T) {
	for _, took := range []time.Duration{0, 3 * time.Second} {
		x, armed := triggeredTest(t, Adaptive, 0), 0
		x.offers = []Offer{{F: kw("grow")}}
		for x.now < 30*time.Minute {
			decision := x.next()
			x.opTime = 0
			if decision.Op != nil && decision.Op.F.Name() == "grow" {
				if x.opTime = took; share(x.ops, "grow") > 0 {
					armed += len(decision.Triggers)
				}
			}
			x.follow(decision)
		}
		if (armed == 0) != (took > 0) {
			t.Errorf("%d triggers beside an offer that takes %v", armed, took)
		}
	}
}
