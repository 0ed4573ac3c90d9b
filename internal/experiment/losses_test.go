package experiment

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"qnemesis/internal/experiment/stats"
	"qnemesis/internal/target/sim"
)

var errBroken = errors.New("the lab is broken\nin many ways")

func losing(lost func(trial) bool) *scripted {
	return &scripted{play: func(_ context.Context, t trial) (outcome, error) {
		if lost(t) {
			return outcome{}, errBroken
		}
		return findAt(map[string]int{"a": 1, "b": 64}[t.Bug]), nil
	}}
}

func huntsOnly(t *testing.T, target Target, trials int) Plan {
	plan := planOf(t, target, trials, "paper", "adaptive")
	plan.States.Trials = 0
	return plan
}

func TestALostTrialIsReportedAndLeftOutAndTriedAgainLater(t *testing.T) {
	target := losing(func(t trial) bool { return t.Number == 2 && t.Bug == "b" && t.Arm.Name == "adaptive" })
	plan := huntsOnly(t, target, 5)
	plan.Ledger = &Ledger{Dir: t.TempDir()}
	results := mustCompare(t, plan)
	// Losing a trial of the hard bug must not pass for a speed-up.
	if adaptive := results.Strategies["adaptive"]; adaptive.Lost.Trials != 1 || adaptive.Overall().Trials != 9 || !near(adaptive.BugSpeedup.Value, 1) {
		t.Errorf("got %+v", adaptive)
	}
	wantSentence(t, results.Warnings, "paper lost 0 of its trials")
	wantSentence(t, results.Warnings, "adaptive lost 1 of its trials, and 0 of its runs died. The first: the lab is broken\nLost")
	target.ran, target.play = nil, nil
	if again := mustCompare(t, plan); len(target.ran) != 1 || len(again.Warnings) > 0 {
		t.Errorf("resuming ran %v, and warns %q", target.ran, again.Warnings)
	}
}

func TestAComparisonThatKeepsLosingTrialsStopsWithWhatItHas(t *testing.T) {
	target := losing(func(t trial) bool { return t.Number > 4 })
	results, err := Compare(t.Context(), huntsOnly(t, target, 100))
	if !errors.Is(err, errBroken) || results.Trials != 4 || len(target.ran) != 4*4+mostLost {
		t.Fatalf("got %+v and %v after %d trials", results, err, len(target.ran))
	}
	wantSentence(t, results.Warnings, "stopped early, with 4 of its 100 trials")
}

func TestAnArmThatLosesEverythingLeavesTheOthersResults(t *testing.T) {
	for _, name := range []string{"paper", "adaptive"} {
		results, err := Compare(t.Context(), huntsOnly(t, losing(func(t trial) bool { return t.Arm.Name == name }), 3))
		if !errors.Is(err, errBroken) || results.Strategies[name].Lost.Trials != 6 || len(results.Rows) != 6 {
			t.Fatalf("got %+v, %v", results, err)
		}
		wantSentence(t, results.Conclusions, "can't be compared")
	}
}

func TestTheStatedPowerIsWhatTrialsGet(t *testing.T) {
	const comparisons = 400
	chance := rand.New(rand.NewPCG(1, 1))
	for _, trials := range []int{5, 20} {
		significant := 0
		for range comparisons {
			var slow, quick []float64
			for range trials {
				slow, quick = append(slow, chance.ExpFloat64()*stats.Detectable(float64(trials))), append(quick, chance.ExpFloat64())
			}
			// The rank test is the quick half of the verdict; the interval nearly always agrees.
			if stats.MannWhitney(slow, quick).P < stats.Alpha {
				significant++
			}
		}
		if share := float64(significant) / comparisons; share < 0.7 || share > 0.9 {
			t.Errorf("with %d trials, %d of %d comparisons showed the detectable speed-up", trials, significant, comparisons)
		}
	}
}

func TestPowerIsStatedBeforeAndAfter(t *testing.T) {
	plan := huntsOnly(t, &scripted{play: func(_ context.Context, t trial) (outcome, error) {
		return map[bool]outcome{true: findAt(t.Number), false: uneventful(12)}[t.Number%2 == 0], nil
	}}, 10)
	plan.Bugs = plan.Bugs[:1]
	wantSentence(t, []string{plan.Foresight()}, "10 trials a side would show a speed-up of 6.0× three times in four. A speed-up of 2× takes --trials 56.")
	wantSentence(t, mustCompare(t, plan).Conclusions, "With the 10 finds that adaptive and paper had, the trials would show a speed-up of 18.1×")
}

func TestACrewSharesItsBudgetAndLearnsTogetherUnlessApart(t *testing.T) {
	play := func(name string) outcome {
		arm, _ := parseArm(name)
		o, err := Sim(sim.Config{}).run(t.Context(), trial{Purpose: survey, Arm: arm, Bug: NoBug, Budget: time.Minute}, nil)
		if err != nil || len(o.Runs) != 2 || o.Runs[0].Duration < 30*time.Second || o.Runs[0].Duration >= time.Minute {
			t.Fatalf("%s: %d runs, %v", name, len(o.Runs), err)
		}
		return o
	}
	if together, apart := play("adaptive-x2"), play("adaptive-x2-apart"); slices.Equal(together.Runs[1].Windows, apart.Runs[1].Windows) {
		t.Error("sharing a campaign changed nothing")
	}
}
