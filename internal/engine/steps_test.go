package engine_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy/registry"
)

var choosing = []protocol.Strategy{protocol.Adaptive, protocol.Paper, protocol.Random}

// shape reduces a value to what a spec fixes: how many nodes, or how many each node drops.
func shape(value *edn.Value) string {
	switch {
	case value == nil:
		return "absent"
	case value.Kind == edn.KindVector:
		return fmt.Sprint(len(value.Items))
	case value.Kind != edn.KindMap:
		return value.Name()
	}
	var drops []int
	for entry := range slices.Chunk(value.Items, 2) {
		drops = append(drops, len(entry[1].Items))
	}
	slices.Sort(drops)
	return fmt.Sprint(drops)
}

// fireSome fires an armed trigger now and then, and checks the strike against it.
func fireSome(t *rapid.T, x *enginetest.Test, decision protocol.Decision) {
	if len(decision.Triggers) == 0 || !rapid.Bool().Draw(t, "fires") {
		return
	}
	trigger := rapid.SampledFrom(decision.Triggers).Draw(t, "trigger")
	_, err := x.Run.Fire(protocol.Firing{Trigger: trigger.ID, Node: rapid.SampledFrom(enginetest.FiveNodes).Draw(t, "node"), Time: x.Now})
	x.Must(err)
}

func TestOnlyWhatTheTestAllowsIsChosenAndEpisodesEndHealed(t *testing.T) {
	allowed := map[string][]string{
		"kill": {"1", "3", "all"}, "pause": {"1", "2"}, "compact": {"absent"},
		"start-partition": {"[1 1 1 1 4]", "[2 2 2 3 3]", "[2 2 2 2 2]"},
		"start":           {"all"}, "resume": {"all"}, "stop-partition": {"nil"},
	}
	undoes := map[string]string{"start": "kill", "resume": "pause", "stop-partition": "start-partition"}
	rapid.Check(t, func(t *rapid.T) {
		setup := enginetest.CombinedSetup(rapid.Int64().Draw(t, "seed"))
		setup.Triggers = true
		x := enginetest.Start(t, rapid.SampledFrom(choosing).Draw(t, "strategy"), setup)
		x.Events = func(op protocol.Op) []string { return []string{fmt.Sprint("event ", op.Decision%40)} }
		x.Fails = func(op protocol.Op) bool { return undoes[op.F.Name()] == "" && op.Decision%5 == 0 }
		episodes := func() int {
			if len(x.Steps) == 0 {
				return 0
			}
			return x.Steps[len(x.Steps)-1].Episode
		}
		for episodes() < 2 && x.Now < time.Hour {
			fireSome(t, x, x.Turn())
		}
		for _, op := range x.Ops {
			if !slices.Contains(allowed[op.F.Name()], shape(op.Value)) {
				t.Fatalf("%v with the value %v", op.F, op.Value)
			}
		}
		active, episode := map[string]bool{}, 0
		for _, step := range x.Steps {
			if step.Episode != episode && len(active) > 0 {
				t.Fatalf("episode %d ended with %v", episode, active)
			}
			episode = step.Episode
			fault, heals := undoes[step.F]
			switch {
			case heals && !active[fault], active[step.F]:
				t.Fatalf("%s while %v is active", step.F, active)
			case heals:
				delete(active, fault)
			case slices.Contains(slices.Collect(maps.Values(undoes)), step.F):
				active[step.F] = true
			}
		}
		if warnings := x.Run.Document().Warnings; episode < 2 || strings.Contains(fmt.Sprint(warnings), "left out") {
			t.Fatalf("%d episodes, and the warnings %q", episode, warnings)
		}
	})
}

func TestARestartChangesNoDecision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		setup := enginetest.CombinedSetup(rapid.Int64().Draw(t, "seed"))
		setup.Triggers = true
		strategy := rapid.SampledFrom(registry.Names()).Draw(t, "strategy")
		steady, restarted := enginetest.Start(t, strategy, setup), enginetest.Start(t, strategy, setup)
		restarts := rapid.SliceOfN(rapid.IntRange(0, 99), 1, 3).Draw(t, "restarts")
		for turn := range 100 {
			if slices.Contains(restarts, turn) {
				restarted.Restart()
			}
			var decisions [2]protocol.Decision
			for i, x := range []*enginetest.Test{steady, restarted} {
				x.Events = func(op protocol.Op) []string { return []string{op.F.Name(), fmt.Sprint(op.Decision % 7)} }
				x.Offers = []protocol.Offer{{F: edn.Keyword("bump"), Value: edn.Int(int64(turn))}}
				decisions[i] = x.Turn()
				if armed := decisions[i].Triggers; len(armed) > 0 && turn%3 == 0 {
					_, err := x.Run.Fire(protocol.Firing{Trigger: armed[0].ID, Node: "n2", Time: x.Now})
					x.Must(err)
				}
			}
			if !reflect.DeepEqual(decisions[0], decisions[1]) {
				t.Fatalf("turn %d: %+v, but %+v after a restart", turn, decisions[0], decisions[1])
			}
		}
		if a, b := steady.Run.Document(), restarted.Run.Document(); !reflect.DeepEqual(a, b) {
			t.Fatalf("%+v, but %+v after a restart", a, b)
		}
	})
}

func TestADecisionStandsUntilItIsInTheHistoryOrDeclined(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	first := x.NextOp()
	x.Now += time.Minute
	if again := x.Next(); !reflect.DeepEqual(again, first) {
		t.Fatalf("got %+v, then %+v", first, again)
	}
	_, err := x.Run.Next(protocol.Request{Time: x.Now, Declined: first.Op.Decision})
	x.Must(err)
	second := x.NextOp().Op
	if second.Decision == first.Op.Decision {
		t.Fatal("a declined decision came again")
	}
	x.Must(x.Run.AddOps(0, []edn.Op{{Time: x.Now, Type: edn.Info, Process: edn.Nemesis, F: second.F.Name(), Decision: second.Decision}}))
	x.Now += time.Minute
	if busy := x.Next(); busy.Op != nil {
		t.Fatalf("got %+v while the nemesis is busy", busy.Op)
	}
	// Its completion is never sent.
	x.Now += fault.OpTimeout
	if third := x.NextOp().Op; third.Decision <= second.Decision {
		t.Fatalf("got %+v after %+v", third, second)
	}
}

func TestAFaultChosenByTheTestIsHealedAndNotRepeated(t *testing.T) {
	setup := enginetest.CombinedSetup(1)
	setup.Faults = setup.Faults[:1]
	x := enginetest.Start(t, protocol.Adaptive, setup)
	x.NextOp()
	one := edn.Vector(edn.String("n3"))
	x.CarryOut(protocol.Op{F: edn.Keyword("kill"), Value: &one})
	if op := x.NextOp().Op; op.F.Name() != "start" {
		t.Errorf("got %v, want :start", op.F)
	}
}

func TestHealingThatKeepsFailingIsReportedAndTheRunGoesOn(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	x.Fails = func(op protocol.Op) bool { return op.F.Name() == "resume" }
	x.RunFor(20 * time.Minute)
	warnings := strings.Join(x.Run.Document().Warnings, "\n")
	if !strings.Contains(warnings, ":resume kept failing") || x.Steps[len(x.Steps)-1].Episode < 3 {
		t.Errorf("warnings %q, last step %+v", warnings, x.Steps[len(x.Steps)-1])
	}
	if pauses := enginetest.Share(x.Ops, "pause") * float64(len(x.Ops)); pauses > 1.5 {
		t.Errorf("%.0f pauses, though the first was never healed", pauses)
	}
}

func TestOffersAreTakenAndHealed(t *testing.T) {
	for _, strategy := range choosing {
		x := enginetest.Start(t, strategy, protocol.Setup{Name: "tutorial", Nodes: enginetest.FiveNodes})
		cycle := []protocol.Offer{{F: edn.Keyword("start")}, {F: edn.Keyword("stop"), Heals: true}}
		for x.Now < 5*time.Minute {
			x.Offers = cycle[len(x.Ops)%2:][:1]
			if decision := x.Turn(); decision.Op != nil && (decision.Offer == nil || *decision.Offer != 0) {
				t.Fatalf("%s: %+v doesn't say which offer it is", strategy, decision)
			}
		}
		started := false
		for _, step := range x.Steps {
			if started = step.F == "start" || started && step.F == ""; started && step.Why == "waiting for recovery" {
				t.Fatalf("%s: recovering while :start is in force", strategy)
			}
		}
		if doc := x.Run.Document(); doc.Faults != int64(len(x.Ops)+1)/2 || doc.Faults < 10 {
			t.Errorf("%s: %d faults in %d ops", strategy, doc.Faults, len(x.Ops))
		}
	}
}

func TestASilentNodeDelaysOneStepByABoundedTime(t *testing.T) {
	x := enginetest.Start(t, protocol.Paper, enginetest.CombinedSetup(1))
	x.CarryOut(*x.NextOp().Op)
	end := x.Now + protocol.WindowLength
	x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n2", Through: end - time.Millisecond}))
	for recorded := len(x.Steps); len(x.Steps) == recorded; {
		x.Turn()
	}
	if late := x.Steps[len(x.Steps)-1].End - end; late < signal.Patience/2 || late > signal.Patience+100*time.Millisecond {
		t.Errorf("the step ended %v late, want about %v", late, signal.Patience)
	}
	x.RunFor(10 * time.Second)
	if last := x.Steps[len(x.Steps)-1]; last.End-last.Completed != protocol.WindowLength {
		t.Errorf("a later step lasted %v", last.End-last.Completed)
	}
}

func TestATestThatBeginsLateWaitsForItsAgentsFirstEvents(t *testing.T) {
	x := enginetest.Start(t, protocol.Paper, enginetest.CombinedSetup(1))
	x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n1"}))
	x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n2"}))
	const began = 4 * time.Second
	x.Now = began
	for _, batch := range []protocol.Events{
		{Node: "n1", Through: protocol.MaxTime, Events: []protocol.Event{{Time: began, Kind: "got", Recv: 1}}},
		{Node: "n2", Through: protocol.MaxTime, Events: []protocol.Event{{Time: began - time.Millisecond, Kind: "sent", Send: 1}}},
	} {
		x.Next()
		x.Must(x.Run.AddEvents(1, batch))
		x.Now += signal.Patience / 3
	}
	x.Next()
	if got := x.Run.Document(); got.MatchedReceives != 1 || got.LateEvents != 0 {
		t.Errorf("%d receives matched, and %d events were late", got.MatchedReceives, got.LateEvents)
	}
}

func TestStepsScoredWithoutTheirEventsAreCounted(t *testing.T) {
	x := enginetest.Start(t, protocol.Paper, enginetest.CombinedSetup(1))
	step := func(lag time.Duration, want int64) {
		t.Helper()
		for recorded := len(x.Steps); len(x.Steps) == recorded; x.Turn() {
			x.Must(x.Run.AddEvents(protocol.Unnumbered, protocol.Events{Node: "n2", Through: max(0, x.Now-lag)}))
		}
		if got := x.Run.Document().LateSteps; got != want {
			t.Fatalf("with events %v behind, %d steps are late, want %d", lag, got, want)
		}
	}
	step(signal.Patience/2, 0)
	step(2*signal.Patience, 1)
	step(0, 1)
	stragglers := slices.Repeat([]protocol.Event{{Time: x.Steps[len(x.Steps)-1].Completed, Kind: "vote"}}, 2)
	x.Must(x.Run.AddEvents(protocol.Unnumbered, protocol.Events{Node: "n2", Events: stragglers}))
	step(0, 2)
}

func TestControlsKeepToTheFaultRate(t *testing.T) {
	for _, rate := range []float64{4, 30} {
		setup := enginetest.CombinedSetup(1)
		setup.FaultRate = rate
		random, matched := enginetest.Start(t, protocol.Random, setup), enginetest.Start(t, protocol.JepsenMatched, setup)
		random.RunFor(30 * time.Minute)
		for matched.Now < 30*time.Minute {
			matched.Now += time.Duration(float64(20*time.Second) / matched.Next().Speed)
			matched.CarryOut(protocol.Op{F: edn.Keyword("compact")})
		}
		for _, x := range []*enginetest.Test{random, matched} {
			if doc := x.Run.Document(); doc.FaultsPerMinute < 0.95*rate || doc.FaultsPerMinute > 1.05*rate {
				t.Errorf("%s: %.1f faults a minute, want %v", doc.Strategy, doc.FaultsPerMinute, rate)
			}
		}
	}
}

func TestJepsenOnlyWatches(t *testing.T) {
	x := enginetest.Start(t, protocol.Jepsen, enginetest.CombinedSetup(1))
	x.RunFor(time.Minute)
	if doc := x.Run.Document(); len(x.Ops) > 0 || doc.States != 1 {
		t.Errorf("%d ops and %d states, want none and one", len(x.Ops), doc.States)
	}
}
