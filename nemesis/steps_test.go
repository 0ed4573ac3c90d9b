package nemesis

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
)

var choosing = []Strategy{Adaptive, Paper, Random}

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
func fireSome(t *rapid.T, x *test, decision Decision) {
	if len(decision.Triggers) == 0 || !rapid.Bool().Draw(t, "fires") {
		return
	}
	trigger := rapid.SampledFrom(decision.Triggers).Draw(t, "trigger")
	_, err := x.run.Fire(Firing{Trigger: trigger.ID, Node: rapid.SampledFrom(fiveNodes).Draw(t, "node"), Time: x.now})
	x.must(err)
}

func TestOnlyWhatTheTestAllowsIsChosenAndEpisodesEndHealed(t *testing.T) {
	allowed := map[string][]string{
		"kill": {"1", "3", "all"}, "pause": {"1", "2"}, "compact": {"absent"},
		"start-partition": {"[1 1 1 1 4]", "[2 2 2 3 3]", "[2 2 2 2 2]"},
		"start":           {"all"}, "resume": {"all"}, "stop-partition": {"nil"},
	}
	undoes := map[string]string{"start": "kill", "resume": "pause", "stop-partition": "start-partition"}
	rapid.Check(t, func(t *rapid.T) {
		setup := combinedSetup(rapid.Int64().Draw(t, "seed"))
		setup.Triggers = true
		x := startTest(t, rapid.SampledFrom(choosing).Draw(t, "strategy"), setup)
		x.events = func(op Op) []string { return []string{fmt.Sprint("event ", op.Decision%40)} }
		x.fails = func(op Op) bool { return undoes[op.F.Name()] == "" && op.Decision%5 == 0 }
		for x.run.s.Episode.Number < 2 && x.now < time.Hour {
			fireSome(t, x, x.turn())
		}
		for _, op := range x.ops {
			if !slices.Contains(allowed[op.F.Name()], shape(op.Value)) {
				t.Fatalf("%v with the value %v", op.F, op.Value)
			}
		}
		active, episode := map[string]bool{}, 0
		for _, step := range x.steps {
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
		if x.next(); x.run.s.Episode.Number < 2 {
			t.Fatalf("only %d episodes", episode)
		}
	})
}

func TestARestartChangesNoDecision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		setup := combinedSetup(rapid.Int64().Draw(t, "seed"))
		setup.Triggers = true
		strategy := rapid.SampledFrom(Strategies()).Draw(t, "strategy")
		steady, restarted := startTest(t, strategy, setup), startTest(t, strategy, setup)
		restarts := rapid.SliceOfN(rapid.IntRange(0, 99), 1, 3).Draw(t, "restarts")
		for turn := range 100 {
			if slices.Contains(restarts, turn) {
				restarted.restart()
			}
			var decisions [2]Decision
			for i, x := range []*test{steady, restarted} {
				x.events = func(op Op) []string { return []string{op.F.Name(), fmt.Sprint(op.Decision % 7)} }
				x.offers = []Offer{{F: kw("bump"), Value: edn.Int(int64(turn))}}
				decisions[i] = x.turn()
				if armed := decisions[i].Triggers; len(armed) > 0 && turn%3 == 0 {
					_, err := x.run.Fire(Firing{Trigger: armed[0].ID, Node: "n2", Time: x.now})
					x.must(err)
				}
			}
			if !reflect.DeepEqual(decisions[0], decisions[1]) {
				t.Fatalf("turn %d: %+v, but %+v after a restart", turn, decisions[0], decisions[1])
			}
		}
		if a, b := steady.run.Document(), restarted.run.Document(); !reflect.DeepEqual(a, b) {
			t.Fatalf("%+v, but %+v after a restart", a, b)
		}
	})
}

func TestADecisionStandsUntilItIsInTheHistoryOrDeclined(t *testing.T) {
	x := startTest(t, Adaptive, combinedSetup(1))
	first := x.nextOp()
	x.now += time.Minute
	if again := x.next(); !reflect.DeepEqual(again, first) {
		t.Fatalf("got %+v, then %+v", first, again)
	}
	_, err := x.run.Next(Request{Time: x.now, Declined: first.Op.Decision})
	x.must(err)
	second := x.nextOp().Op
	if second.Decision == first.Op.Decision {
		t.Fatal("a declined decision came again")
	}
	x.must(x.run.AddOps(0, []edn.Op{{Time: x.now, Type: edn.Info, Process: edn.Nemesis, F: second.F.Name(), Decision: second.Decision}}))
	x.now += time.Minute
	if busy := x.next(); busy.Op != nil {
		t.Fatalf("got %+v while the nemesis is busy", busy.Op)
	}
	// Its completion is never sent.
	x.now += opTimeout
	if third := x.nextOp().Op; third.Decision <= second.Decision {
		t.Fatalf("got %+v after %+v", third, second)
	}
}

func TestAFaultChosenByTheTestIsHealedAndNotRepeated(t *testing.T) {
	setup := combinedSetup(1)
	setup.Faults = setup.Faults[:1]
	x := startTest(t, Adaptive, setup)
	x.nextOp()
	one := edn.Vector(edn.String("n3"))
	x.carryOut(Op{F: kw("kill"), Value: &one})
	if op := x.nextOp().Op; op.F.Name() != "start" {
		t.Errorf("got %v, want :start", op.F)
	}
}

func TestHealingThatKeepsFailingIsReportedAndTheRunGoesOn(t *testing.T) {
	x := startTest(t, Adaptive, combinedSetup(1))
	x.fails = func(op Op) bool { return op.F.Name() == "resume" }
	x.runFor(20 * time.Minute)
	warnings := strings.Join(x.run.Document().Warnings, "\n")
	if !strings.Contains(warnings, ":resume kept failing") || x.steps[len(x.steps)-1].Episode < 3 {
		t.Errorf("warnings %q, last step %+v", warnings, x.steps[len(x.steps)-1])
	}
	if pauses := share(x.ops, "pause") * float64(len(x.ops)); pauses > 1.5 {
		t.Errorf("%.0f pauses, though the first was never healed", pauses)
	}
}

func TestOffersAreTakenAndHealed(t *testing.T) {
	for _, strategy := range choosing {
		x := startTest(t, strategy, Setup{Name: "tutorial", Nodes: fiveNodes})
		cycle := []Offer{{F: kw("start")}, {F: kw("stop"), Heals: true}}
		for x.now < 5*time.Minute {
			x.offers = cycle[len(x.ops)%2:][:1]
			if decision := x.turn(); decision.Op != nil && (decision.Offer == nil || *decision.Offer != 0) {
				t.Fatalf("%s: %+v doesn't say which offer it is", strategy, decision)
			}
			if x.run.s.Episode.Stage == recovering && len(x.ops)%2 == 1 {
				t.Fatalf("%s: recovering while :start is in force", strategy)
			}
		}
		if doc := x.run.Document(); doc.Faults != int64(len(x.ops)+1)/2 || doc.Faults < 10 {
			t.Errorf("%s: %d faults in %d ops", strategy, doc.Faults, len(x.ops))
		}
	}
}

func TestASilentNodeDelaysOneStepByABoundedTime(t *testing.T) {
	x := startTest(t, Paper, combinedSetup(1))
	x.carryOut(*x.nextOp().Op)
	end := x.now + WindowLength
	x.must(x.run.AddEvents(0, Events{Node: "n2", Through: end - time.Millisecond}))
	for recorded := len(x.steps); len(x.steps) == recorded; {
		x.turn()
	}
	if late := x.steps[len(x.steps)-1].End - end; late < patience/2 || late > patience+poll {
		t.Errorf("the step ended %v late, want about %v", late, patience)
	}
	x.runFor(10 * time.Second)
	if last := x.steps[len(x.steps)-1]; last.End-last.Completed != WindowLength {
		t.Errorf("a later step lasted %v", last.End-last.Completed)
	}
}

func TestATestThatBeginsLateWaitsForItsAgentsFirstEvents(t *testing.T) {
	x := startTest(t, Paper, combinedSetup(1))
	x.must(x.run.AddEvents(0, Events{Node: "n1"}))
	x.must(x.run.AddEvents(0, Events{Node: "n2"}))
	const began = 4 * time.Second
	x.now = began
	for _, batch := range []Events{
		{Node: "n1", Through: maxTime, Events: []Event{{Time: began, Kind: "got", Recv: 1}}},
		{Node: "n2", Through: maxTime, Events: []Event{{Time: began - time.Millisecond, Kind: "sent", Send: 1}}},
	} {
		x.next()
		x.must(x.run.AddEvents(1, batch))
		x.now += patience / 3
	}
	x.next()
	if got := x.run.Document(); got.MatchedReceives != 1 || got.LateEvents != 0 {
		t.Errorf("%d receives matched, and %d events were late", got.MatchedReceives, got.LateEvents)
	}
}

func TestStepsScoredWithoutTheirEventsAreCounted(t *testing.T) {
	x := startTest(t, Paper, combinedSetup(1))
	step := func(lag time.Duration, want int64) {
		t.Helper()
		for recorded := len(x.steps); len(x.steps) == recorded; x.turn() {
			x.must(x.run.AddEvents(Unnumbered, Events{Node: "n2", Through: max(0, x.now-lag)}))
		}
		if got := x.run.Document().LateSteps; got != want {
			t.Fatalf("with events %v behind, %d steps are late, want %d", lag, got, want)
		}
	}
	step(patience/2, 0)
	step(2*patience, 1)
	step(0, 1)
	stragglers := slices.Repeat([]Event{{Time: x.steps[len(x.steps)-1].Completed, Kind: "vote"}}, 2)
	x.must(x.run.AddEvents(Unnumbered, Events{Node: "n2", Events: stragglers}))
	step(0, 2)
}

func TestPaperKeepsThePublishedBeat(t *testing.T) {
	x := startTest(t, Paper, combinedSetup(3))
	x.runFor(2 * time.Minute)
	var lengths []time.Duration
	for _, step := range x.steps {
		if step.Episode == 1 && step.End > step.Completed+time.Millisecond {
			lengths = append(lengths, step.End-step.Completed)
		}
	}
	if want := append(slices.Repeat([]time.Duration{2500 * time.Millisecond}, 12), 5*time.Second); !slices.Equal(lengths, want) {
		t.Errorf("an episode's steps lasted %v, want %v", lengths, want)
	}
}

func TestControlsKeepToTheFaultRate(t *testing.T) {
	for _, rate := range []float64{4, 30} {
		setup := combinedSetup(1)
		setup.FaultRate = rate
		random, matched := startTest(t, Random, setup), startTest(t, JepsenMatched, setup)
		random.runFor(30 * time.Minute)
		for matched.now < 30*time.Minute {
			matched.now += time.Duration(float64(20*time.Second) / matched.next().Speed)
			matched.carryOut(Op{F: kw("compact")})
		}
		for _, x := range []*test{random, matched} {
			if doc := x.run.Document(); doc.FaultsPerMinute < 0.95*rate || doc.FaultsPerMinute > 1.05*rate {
				t.Errorf("%s: %.1f faults a minute, want %v", doc.Strategy, doc.FaultsPerMinute, rate)
			}
		}
	}
}

func TestJepsenOnlyWatches(t *testing.T) {
	x := startTest(t, Jepsen, combinedSetup(1))
	x.runFor(time.Minute)
	if doc := x.run.Document(); len(x.ops) > 0 || doc.States != 1 {
		t.Errorf("%d ops and %d states, want none and one", len(x.ops), doc.States)
	}
}
