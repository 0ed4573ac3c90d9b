package experiment

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
	"qnemesis/timeline"
)

// scripted is a target whose outcomes a test dictates. Its trials must run one at a time.
type scripted struct {
	name string
	play func(context.Context, trial) (outcome, error)
	ran  []trial
}

func (s *scripted) String() string   { return s.name }
func (s *scripted) switchable() bool { return true }

func (s *scripted) givesAgents(arm Arm) bool { return !arm.NoAgent }
func (s *scripted) check(Plan) error         { return nil }

func (s *scripted) run(ctx context.Context, t trial, _ []byte) (outcome, error) {
	s.ran = append(s.ran, t)
	if s.play == nil {
		return uneventful(12), nil
	}
	return s.play(ctx, t)
}

func uneventful(faultsPerMinute int64) outcome {
	return outcome{Runs: []runRecord{{Duration: time.Minute, Faults: faultsPerMinute}}}
}

func findAt(seconds int) outcome {
	o := uneventful(12)
	o.Finding, o.Time = "lost write", time.Duration(seconds)*time.Second
	return o
}

func planOf(t *testing.T, target Target, trials int, strategies ...string) Plan {
	t.Helper()
	arms, err := ParseArms(strategies)
	if err != nil {
		t.Fatal(err)
	}
	size := Size{Trials: trials, Duration: 64 * time.Second}
	return Plan{
		Target: target, Arms: arms, Bugs: []Bug{{Name: "a", Class: "easy"}, {Name: "b", Class: "narrow", HeldOut: true}},
		Hunt: size, States: size, Pilot: Size{1, time.Minute}, Parallel: 1,
	}
}

func mustCompare(t *testing.T, plan Plan) *Results {
	t.Helper()
	results, err := Compare(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func wantSentence(t *testing.T, sentences []string, want string) {
	t.Helper()
	if text := strings.Join(sentences, "\n"); !strings.Contains(text, want) {
		t.Errorf("no %q in:\n%s", want, text)
	}
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

func TestAMissCountsAsTheWholeBudget(t *testing.T) {
	seconds := map[string]int{"random a": 4, "adaptive a": 16, "adaptive b": 1}
	results := mustCompare(t, planOf(t, &scripted{play: func(_ context.Context, t trial) (outcome, error) {
		if at, ok := seconds[t.Arm.Name+" "+t.Bug]; ok {
			return findAt(at), nil
		}
		return uneventful(12), nil
	}}, 5, "random", "adaptive"))
	random, adaptive := results.Strategies["random"], results.Strategies["adaptive"]
	if all := random.Overall(); !near(all.Value, 16) || all.Found != 5 || all.Trials != 10 || all.BugsFound != 1 || random.BugSpeedup != nil {
		t.Errorf("random: %+v", all)
	}
	want := map[string]float64{"easy": 0.25, "narrow": 64, "tuning": 0.25, "held-out": 64, "all": 4}
	for _, group := range adaptive.Groups {
		if !near(group.Ratio.Value, want[group.Name]) || !group.Significant || len(adaptive.Groups) != len(want) {
			t.Errorf("%s: speed-up %+v, want %v", group.Name, group.Ratio, want[group.Name])
		}
	}
	for _, sentence := range []string{
		"adaptive found bugs 4.00× sooner than random", "p 0.008, A12 1.00", "adaptive missed in 0 and random in 5",
		"sooner on 1 of 2, and significantly slower on a.", "The fault rates match", "No false alarm in 11m",
	} {
		wantSentence(t, results.Conclusions, sentence)
	}
}

func TestAFindAfterTheBudgetIsNoWorseThanAMiss(t *testing.T) {
	if got := (finished{trial: trial{Budget: time.Minute}, outcome: findAt(70)}).counted(); got != time.Minute {
		t.Errorf("it counts as %v", got)
	}
}

func TestThreeTrialsAreNeverSignificant(t *testing.T) {
	results := mustCompare(t, planOf(t, &scripted{play: func(_ context.Context, t trial) (outcome, error) {
		if t.Purpose == hunt && t.Arm.Name == "adaptive" {
			return findAt(1), nil
		}
		return uneventful(12), nil
	}}, 3, "random", "adaptive"))
	wantSentence(t, results.Conclusions, "in time to a find is not significant (speed-up 64.00×")
	wantSentence(t, results.Warnings, "With under 4 trials")
}

func TestWithoutAFindThereIsNoSpeedup(t *testing.T) {
	results := mustCompare(t, planOf(t, &scripted{}, 4, "random", "adaptive"))
	if adaptive := results.Strategies["adaptive"]; adaptive.BugSpeedup != nil || adaptive.StatesRatio != nil {
		t.Errorf("got %+v", adaptive)
	}
	wantSentence(t, results.Conclusions, "Neither adaptive nor random found anything")
}

func TestThePilotSetsOnlyTheControls(t *testing.T) {
	target := &scripted{play: func(_ context.Context, t trial) (outcome, error) {
		return uneventful(map[bool]int64{true: 23, false: 6}[t.Arm.Name == "adaptive"]), nil
	}}
	plan := planOf(t, target, 2, "jepsen", "jepsen-matched", "random", "paper", "adaptive")
	wantSentence(t, mustCompare(t, plan).Conclusions, "The fault rates differ: adaptive injected 23.0 faults a minute and jepsen 6.0")
	for _, ran := range target.ran {
		if want := map[string]float64{"random": 23, "jepsen-matched": 23}[ran.Arm.Name]; ran.FaultRate != want {
			t.Errorf("%v had the rate %v, want %v", ran, ran.FaultRate, want)
		}
	}
	target.ran, plan.FaultRate = nil, 9
	if results := mustCompare(t, plan); results.FaultRate != 9 || target.ran[0].Purpose == pilot {
		t.Errorf("with a given rate, %v ran and the rate was %v", target.ran[0], results.FaultRate)
	}
}

func TestArmsAlternateAndNoTwoTrialsShareASeed(t *testing.T) {
	target := &scripted{}
	plan := planOf(t, target, 5, "random", "random")
	plan.FaultRate = 10
	for plan.Seed = range 3 {
		mustCompare(t, plan)
	}
	if seeds := countDistinct(collect(target.ran, func(t trial) int64 { return t.Seed })); seeds != 3*5*3*2 {
		t.Errorf("%d trials had %d seeds", len(target.ran), seeds)
	}
	for i, ran := range target.ran {
		if want := []string{"random", "random-2"}[i%2]; ran.Arm.Name != want {
			t.Fatalf("trial %d is %v", i, ran)
		}
	}
}

func TestAFindingOnTheCorrectSystemIsAFalseAlarm(t *testing.T) {
	plan := planOf(t, &scripted{play: func(_ context.Context, t trial) (outcome, error) {
		if t.Purpose == survey && t.Number == 2 {
			return findAt(7), nil
		}
		return uneventful(12), nil
	}}, 2, "paper")
	alarms := 0
	plan.Progress = func(p Progress) { alarms += map[bool]int{true: 1}[p.Alarm] }
	results := mustCompare(t, plan)
	if len(results.FalseAlarms) != 1 || results.FalseAlarms[0].Trial != 2 || alarms != 1 || len(results.Conclusions) > 0 {
		t.Errorf("%d alarms in progress; %+v; %q", alarms, results.FalseAlarms, results.Conclusions)
	}
}

func TestTheLedgerReusesOnlyTheVerySameTrials(t *testing.T) {
	const all = 2 * 3 * 2
	for name, c := range map[string]struct {
		change func(*Plan)
		runs   int
	}{
		"nothing":          {func(*Plan) {}, 0},
		"the baseline":     {func(p *Plan) { slices.Reverse(p.Arms) }, 0},
		"fewer bugs":       {func(p *Plan) { p.Bugs = p.Bugs[1:] }, 0},
		"more trials":      {func(p *Plan) { p.Hunt.Trials++ }, 4},
		"another strategy": {func(p *Plan) { p.Arms[1] = Arm{Name: "paper", Strategy: nemesis.Paper} }, all / 2},
		"the fault rate":   {func(p *Plan) { p.FaultRate++ }, all / 2},
		"the budget":       {func(p *Plan) { p.Hunt.Duration++ }, 8},
		"the seed":         {func(p *Plan) { p.Seed++ }, all},
		"the target":       {func(p *Plan) { p.Target.(*scripted).name = "other" }, all},
		"the build":        {func(p *Plan) { p.Ledger.Build = "new" }, all},
		"a pinned arm":     {func(p *Plan) { p.Ledger.Build, p.Ledger.Pins = "new", map[string]string{"random": "old"} }, all / 2},
		"fresh":            {func(p *Plan) { p.Ledger.Fresh = true }, all},
		"a damaged entry": {func(p *Plan) {
			files, _ := filepath.Glob(filepath.Join(p.Ledger.Dir, "*.json"))
			_ = os.Truncate(files[0], 40)
		}, 1},
	} {
		target := &scripted{}
		plan := planOf(t, target, 2, "random", "adaptive")
		plan.FaultRate, plan.Ledger = 10, &Ledger{Dir: t.TempDir(), Build: "old"}
		mustCompare(t, plan)
		target.ran = nil
		c.change(&plan)
		if mustCompare(t, plan); len(target.ran) != c.runs {
			t.Errorf("after changing %s, %d trials ran, want %d", name, len(target.ran), c.runs)
		}
	}
}

func TestADeadlineKeepsOnlyCompleteTrialNumbers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		results, err := Compare(ctx, planOf(t, &scripted{play: func(ctx context.Context, t trial) (outcome, error) {
			if t.Number == 3 && t.Bug == "b" {
				<-ctx.Done()
			}
			return uneventful(12), ctx.Err()
		}}, 5, "paper", "adaptive"))
		if err != nil || results.Trials != 2 || len(results.Rows) != 2*3*2 {
			t.Errorf("got %+v, %v", results, err)
		}
	})
}

func TestStatesAreCountedOnOneIndexOverACommonTime(t *testing.T) {
	walk := func(seed int64, states ...uint16) finished {
		run := runRecord{Duration: time.Duration(len(states)) * nemesis.WindowLength, Pairs: []struckPair{{"vote", "kill"}}}
		for i, state := range states {
			signature := timeline.Signature(slices.Repeat([]uint16{state}, len(timeline.Signature{})))
			run.Windows = append(run.Windows, window{End: time.Duration(i+1) * nemesis.WindowLength, Signature: signature})
		}
		return finished{trial: trial{Purpose: hunt, Seed: seed}, outcome: outcome{Runs: []runRecord{run}}}
	}
	longer := walk(2, 3, 3, 3, 4, 5)
	longer.Runs = append(longer.Runs, runRecord{Pairs: []struckPair{{"sync", "pause"}}})
	index, covered := countStates([]finished{walk(1, 1, 2, 3, 1), longer})
	if index.States != 4 || index.Windows != 4 || covered[1].states() != 3 || covered[2].states() != 2 || covered[2].pairs != 1 {
		t.Errorf("got %+v and %+v", index, covered)
	}
	if halfway := covered[1].curve[curvePoints/2-1]; halfway != 2 {
		t.Errorf("%d states after two windows", halfway)
	}
}

func TestOnTheSimulatedClusterResultsDependOnNoOrder(t *testing.T) {
	cluster := Sim(sim.Config{})
	plan := planOf(t, cluster, 2, "random", "adaptive-no-triggers-warm")
	plan.Bugs, plan.Ledger = cluster.Bugs[:1], &Ledger{Dir: t.TempDir()}
	first := mustCompare(t, plan)
	warm := first.Strategies["adaptive-no-triggers-warm"]
	if warm.States.Value < 2 || warm.Pairs.Value < 2 || warm.FaultRateRatio == nil || len(first.FalseAlarms) > 0 {
		t.Errorf("got %+v, with the alarms %v", warm, first.FalseAlarms)
	}
	if reused := mustCompare(t, plan); !reflect.DeepEqual(first, reused) {
		t.Error("saved trials give other results")
	}
	plan.Parallel, plan.Ledger = 3, nil
	slices.Reverse(plan.Arms)
	for name, arm := range mustCompare(t, plan).Strategies {
		if was := first.Strategies[name]; !slices.Equal(arm.StatesOverTime, was.StatesOverTime) || arm.Overall().Value != was.Overall().Value {
			t.Errorf("in parallel and in reverse, %s has %+v and not %+v", name, arm, was)
		}
	}
}

func TestVariantsOfAdaptiveReachTheEngine(t *testing.T) {
	cluster := Sim(sim.Config{})
	base := trial{Purpose: warmUp, Arm: Arm{Strategy: nemesis.Adaptive}, Bug: NoBug, Budget: time.Minute}
	play := func(t2 trial, learned []byte) outcome {
		o, err := cluster.run(t.Context(), t2, learned)
		if err != nil {
			t.Fatal(err)
		}
		return o
	}
	plain, warm, ablated := play(base, nil), base, base
	warm.WarmUp, ablated.Arm.Without = &base, []nemesis.Part{nemesis.Pace}
	if reflect.DeepEqual(play(warm, plain.Learned).Runs, plain.Runs) || reflect.DeepEqual(play(ablated, nil).Runs, plain.Runs) {
		t.Error("a variant ran just as adaptive did")
	}
}
