package nemesis

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/hold"
)

func triggeredTest(t *testing.T, strategy Strategy, faults ...int) *test {
	setup, all := combinedSetup(1), combinedSetup(1).Faults
	setup.Triggers, setup.Faults = true, nil
	for _, i := range faults {
		setup.Faults = append(setup.Faults, all[i])
	}
	x := startTest(t, strategy, setup)
	x.events = func(op Op) []string { return []string{"after " + op.F.Name()} }
	return x
}

// eachTrigger runs for a time, and passes on every trigger once, when its step's op has completed.
func (x *test) eachTrigger(d time.Duration, visit func(Trigger)) {
	for last := int64(0); x.now < d; {
		for _, trigger := range x.turn().Triggers {
			if trigger.ID > last {
				last = trigger.ID
				visit(trigger)
			}
		}
	}
}

func TestAStrikeHitsTheNodeOfItsEventAndFiresOnce(t *testing.T) {
	x, strikes := triggeredTest(t, Adaptive, 0, 1, 2), int64(0)
	x.eachTrigger(30*time.Minute, func(trigger Trigger) {
		if slices.Contains(x.run.s.Condition.suffering(&x.run.s.Setup, Kill), 3) {
			return
		}
		firing := Firing{Trigger: trigger.ID, Kind: trigger.Kind, Node: "n4", Time: x.now, Frozen: true}
		strike, err := x.run.Fire(firing)
		x.must(err)
		if strike.Decision == 0 {
			return
		}
		if again, _ := x.run.Fire(firing); again.Decision != 0 {
			t.Fatal("a trigger fired twice")
		}
		op := x.turn().Op
		if op == nil || op.Decision != strike.Decision || *op.Trigger != firing {
			t.Fatalf("the strike %+v was followed by %+v", strike, op)
		}
		setup := &x.run.s.Setup
		effect := setup.Faults[setup.faultNamed(op.F.Name())].Effect
		if !slices.Contains(setup.victims(effect, *op.Value), 3) || strike.Pauses != (effect == Pause) || strike.Kills != (effect == Kill) || strike.Hold > hold.Longest {
			t.Fatalf("%+v: %v %v", strike, op.F, op.Value)
		}
		strikes++
	})
	x.turn()
	idle := slices.DeleteFunc(x.steps, func(s Step) bool { return s.Trigger == nil || s.F != "" })
	if doc := x.run.Document(); strikes < 10 || doc.Strikes != strikes || int64(len(idle)) < strikes {
		t.Errorf("%d strikes, %d in the document, and %d freezes on record without one", strikes, doc.Strikes, len(idle))
	}
}

func TestAFreezeNeedsAPauseToBeAllowedUnlessAKillFollows(t *testing.T) {
	for name, c := range map[string]struct {
		faults []int
		want   []bool
	}{"kills": {[]int{0}, []bool{true}}, "partitions": {[]int{2}, []bool{false}}, "partitions and pauses": {[]int{1, 2}, []bool{false, true}}} {
		x, seen := triggeredTest(t, Adaptive, c.faults...), map[bool]bool{}
		x.eachTrigger(time.Hour, func(trigger Trigger) {
			seen[trigger.Freeze] = true
			if paused := x.run.s.Condition.suffering(&x.run.s.Setup, Pause); trigger.Freeze && len(paused) > 0 {
				t.Fatalf("%s: a freeze while %v are paused", name, paused)
			}
		})
		if len(seen) != len(c.want) || !seen[c.want[0]] {
			t.Errorf("%s: freezes were %v, want %v", name, seen, c.want)
		}
	}
}

func TestOnlyAdaptiveArmsAndOnlyForClientsThatCan(t *testing.T) {
	unable := triggeredTest(t, Adaptive, 0)
	unable.run.s.Setup.Triggers = false
	for _, x := range []*test{unable, triggeredTest(t, Random, 0), triggeredTest(t, Paper, 0)} {
		x.eachTrigger(10*time.Minute, func(trigger Trigger) { t.Fatalf("%s armed %+v", x.run.strategy(), trigger) })
	}
}

func TestRareKindsAreArmedMoreThanCommonOnesOrNoise(t *testing.T) {
	x, random := triggeredTest(t, Adaptive, 0, 2, 3), rand.New(rand.NewPCG(1, 2))
	x.run.s.Setup.Faults[0].Effect = ""
	x.run.menu, x.events = x.run.catalogueChoices(), nil
	armed := map[string]int{}
	for x.now < 4*time.Hour {
		from, decision := x.now, x.turn()
		batch := Events{Node: "n1", Through: maxTime}
		for at := from.Truncate(50*time.Millisecond) + 50*time.Millisecond; at <= x.now; at += 50 * time.Millisecond {
			batch.Events = append(batch.Events, Event{Time: at, Kind: "common"})
			if random.IntN(200) == 0 {
				batch.Events = append(batch.Events, Event{Time: at, Kind: "noise"})
			}
		}
		if op := decision.Op; op != nil && op.F.Name() == "start" {
			batch.Events = append(batch.Events, Event{Time: x.now, Kind: "rare"})
		}
		x.must(x.run.AddEvents(Unnumbered, batch))
		for _, trigger := range decision.Triggers {
			armed[trigger.Kind]++
		}
	}
	if armed["rare"] < 5*armed["common"] || armed["rare"] < 5*armed["noise"] {
		t.Errorf("armed %v", armed)
	}
}

func TestAFaultThatHitsNoNodeIsNotCounted(t *testing.T) {
	isolated := func(grudge edn.Value) edn.Value { return edn.Vector(kw("isolated"), grudge) }
	n1, n2 := edn.String("n1"), edn.String("n2")
	for _, c := range []struct {
		f      string
		result edn.Value
		want   int64
	}{
		{"kill", edn.Map(), 0}, {"kill", edn.Map(n1, kw("killed")), 1}, {"kill", kw("done"), 1},
		{"start-partition", isolated(edn.Map(n1, edn.Set())), 0}, {"start-partition", isolated(edn.Map(n1, edn.Set(n2))), 1},
	} {
		x := startTest(t, Jepsen, combinedSetup(1))
		op := edn.Op{Type: edn.Info, Process: edn.Nemesis, F: c.f, Value: kw("primaries")}
		done := op
		done.Value = c.result
		x.must(x.run.AddOps(0, []edn.Op{op, done}))
		if got := x.run.Document().Faults; got != c.want {
			t.Errorf("%s with the result %v counts as %d", c.f, c.result, got)
		}
	}
}
