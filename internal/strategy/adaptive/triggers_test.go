package adaptive_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
)

func triggeredTest(t *testing.T, strategy protocol.Strategy, faults ...int) *enginetest.Test {
	setup, all := enginetest.CombinedSetup(1), enginetest.CombinedSetup(1).Faults
	setup.Triggers, setup.Faults = true, nil
	for _, i := range faults {
		setup.Faults = append(setup.Faults, all[i])
	}
	x := enginetest.Start(t, strategy, setup)
	x.Events = func(op protocol.Op) []string { return []string{"after " + op.F.Name()} }
	return x
}

func rerunWith(x *enginetest.Test, change func(*protocol.Setup)) {
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(true)}))
	change(&x.Setup)
	x.Rerun()
}

// suffering returns the nodes that the test's ops have left under a fault.
func suffering(x *enginetest.Test, f, undo string) []int {
	for _, op := range slices.Backward(x.Ops) {
		if op.F.Name() == undo {
			break
		} else if test := fault.CatalogueOf(x.Setup); op.F.Name() == f {
			return test.Victims(test.Effect(f), *op.Value)
		}
	}
	return nil
}

// eachTrigger runs for a time, and passes on every trigger once, when its step's op has completed.
func eachTrigger(x *enginetest.Test, d time.Duration, visit func(protocol.Trigger)) {
	for last := int64(0); x.Now < d; {
		for _, trigger := range x.Turn().Triggers {
			if trigger.ID > last {
				last = trigger.ID
				visit(trigger)
			}
		}
	}
}

func TestAStrikeMostlyHitsTheNodeOfItsEventAndFiresOnce(t *testing.T) {
	x, strikes, elsewhere := triggeredTest(t, protocol.Adaptive, 0, 1, 2), int64(0), int64(0)
	eachTrigger(x, 30*time.Minute, func(trigger protocol.Trigger) {
		if slices.Contains(suffering(x, "kill", "start"), 3) {
			return
		}
		firing := protocol.Firing{Trigger: trigger.ID, Kind: trigger.Kind, Node: "n4", Time: x.Now, Frozen: true}
		strike, err := x.Run.Fire(firing)
		x.Must(err)
		if strike.Decision == 0 {
			return
		}
		if again, _ := x.Run.Fire(firing); again.Decision != 0 {
			t.Fatal("a trigger fired twice")
		}
		op := x.Turn().Op
		if op == nil || op.Decision != strike.Decision || *op.Trigger != firing {
			t.Fatalf("the strike %+v was followed by %+v", strike, op)
		}
		test := fault.CatalogueOf(x.Setup)
		effect := test.Effect(op.F.Name())
		hit := slices.Contains(test.Victims(effect, *op.Value), 3)
		if !hit {
			elsewhere++
		}
		if strike.Pauses != (hit && effect == protocol.Pause) || strike.Kills != (hit && effect == protocol.Kill) || strike.Hold > fault.LongestHold {
			t.Fatalf("%+v: %v %v", strike, op.F, op.Value)
		}
		strikes++
	})
	x.Turn()
	if elsewhere == 0 || 3*elsewhere > strikes {
		t.Errorf("%d of %d strikes hit another node", elsewhere, strikes)
	}
	idle := slices.DeleteFunc(x.Steps, func(s protocol.Step) bool { return s.Trigger == nil || s.F != "" })
	if doc := x.Run.Document(); strikes < 10 || doc.Strikes != strikes || int64(len(idle)) < strikes {
		t.Errorf("%d strikes, %d in the document, and %d freezes on record without one", strikes, doc.Strikes, len(idle))
	}
}

func TestAFreezeNeedsAPauseToBeAllowedUnlessAKillFollows(t *testing.T) {
	for name, c := range map[string]struct {
		faults []int
		want   []bool
	}{"kills": {[]int{0}, []bool{true}}, "partitions": {[]int{2}, []bool{false}}, "partitions and pauses": {[]int{1, 2}, []bool{false, true}}} {
		x, seen := triggeredTest(t, protocol.Adaptive, c.faults...), map[bool]bool{}
		eachTrigger(x, time.Hour, func(trigger protocol.Trigger) {
			seen[trigger.Freeze] = true
			if paused := suffering(x, "pause", "resume"); trigger.Freeze && len(paused) > 0 {
				t.Fatalf("%s: a freeze while %v are paused", name, paused)
			}
		})
		if len(seen) != len(c.want) || !seen[c.want[0]] {
			t.Errorf("%s: freezes were %v, want %v", name, seen, c.want)
		}
	}
}

func TestOnlyAdaptiveArmsAndOnlyForClientsThatCan(t *testing.T) {
	unable := triggeredTest(t, protocol.Adaptive, 0)
	rerunWith(unable, func(setup *protocol.Setup) { setup.Triggers = false })
	for _, x := range []*enginetest.Test{unable, triggeredTest(t, protocol.Random, 0), triggeredTest(t, protocol.Paper, 0)} {
		eachTrigger(x, 10*time.Minute, func(trigger protocol.Trigger) { t.Fatalf("%s armed %+v", x.Run.Document().Strategy, trigger) })
	}
}

func TestRareKindsAreArmedMoreThanCommonOnesOrNoise(t *testing.T) {
	x, random := triggeredTest(t, protocol.Adaptive, 0, 2, 3), rand.New(rand.NewPCG(1, 2))
	// Under another name it is no kill, so no node is ever down.
	rerunWith(x, func(setup *protocol.Setup) { setup.Faults[0].F = edn.Keyword("nudge") })
	x.Events = nil
	armed := map[string]int{}
	for x.Now < 4*time.Hour {
		from, decision := x.Now, x.Turn()
		batch := protocol.Events{Node: "n1", Through: protocol.MaxTime}
		for at := from.Truncate(50*time.Millisecond) + 50*time.Millisecond; at <= x.Now; at += 50 * time.Millisecond {
			batch.Events = append(batch.Events, protocol.Event{Time: at, Kind: "common"})
			if random.IntN(200) == 0 {
				batch.Events = append(batch.Events, protocol.Event{Time: at, Kind: "noise"})
			}
		}
		if op := decision.Op; op != nil && op.F.Name() == "start" {
			batch.Events = append(batch.Events, protocol.Event{Time: x.Now, Kind: "rare"})
		}
		x.Must(x.Run.AddEvents(protocol.Unnumbered, batch))
		for _, trigger := range decision.Triggers {
			armed[trigger.Kind]++
		}
	}
	if armed["rare"] < 5*armed["common"] || armed["rare"] < 5*armed["noise"] {
		t.Errorf("armed %v", armed)
	}
}
