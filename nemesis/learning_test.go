package nemesis

import (
	"fmt"
	"testing"
	"time"
)

// plantedTest has five faults, of which only :planted brings about anything new.
func plantedTest(t *testing.T, strategy Strategy, seed int64) *test {
	setup := Setup{Name: "planted", Nodes: fiveNodes, Seed: seed}
	for _, f := range keywords("a", "b", "planted", "c", "d") {
		setup.Faults = append(setup.Faults, Fault{F: f})
	}
	x := startTest(t, strategy, setup)
	x.events = func(op Op) []string {
		if op.F.Name() != "planted" {
			return []string{"tick"}
		}
		return []string{"tick", fmt.Sprint("x", op.Decision%101), fmt.Sprint("y", op.Decision%103)}
	}
	return x
}

func TestThePlantedFaultIsPreferredOnlyByLearners(t *testing.T) {
	for _, c := range []struct {
		strategy  Strategy
		low, high float64
	}{{Adaptive, 0.5, 0.99}, {Random, 0.14, 0.26}} {
		for seed := range int64(3) {
			x := plantedTest(t, c.strategy, seed)
			x.runFor(20 * time.Minute)
			got := share(x.ops[len(x.ops)/2:], "planted")
			t.Logf("%s, seed %d: %.0f%% of the later faults are the planted one", c.strategy, seed, 100*got)
			if got < c.low || got > c.high {
				t.Errorf("want %v to %v", c.low, c.high)
			}
		}
	}
}

func TestAFailedFaultEarnsNothing(t *testing.T) {
	x := plantedTest(t, Adaptive, 1)
	x.fails = func(op Op) bool { return op.F.Name() == "planted" }
	x.runFor(20 * time.Minute)
	if got := share(x.ops[len(x.ops)/2:], "planted"); got > 0.15 {
		t.Errorf("%.0f%% of the later faults are the one that always fails", 100*got)
	}
}

func TestPaperRewardsOnlyNewStates(t *testing.T) {
	x := plantedTest(t, Paper, 1)
	x.fails = func(op Op) bool { return op.F.Name() == "planted" && op.Decision%2 == 0 }
	x.runFor(5 * time.Minute)
	for _, step := range x.steps[len(x.steps)/2:] {
		want := -1.0
		if step.F == "planted" && !step.Failed {
			want = 0
		}
		if step.F != "" && step.Reward != want {
			t.Errorf("%+v, want the reward %v", step, want)
		}
	}
}

func TestTheNextRunStartsWithWhatWasLearned(t *testing.T) {
	x := plantedTest(t, Adaptive, 1)
	x.runFor(15 * time.Minute)
	x.must(x.run.Finish(Verdict{Valid: kw("unknown")}))
	setup := x.run.s.Setup
	x.restart()
	run, err := x.campaign.Start("r", setup)
	x.must(err)
	x.run, x.now, x.ops = run, 0, nil
	x.runFor(30 * time.Second)
	if got := share(x.ops, "planted"); got < 0.5 {
		t.Errorf("%.0f%% of the second run's first %d faults are the planted one", 100*got, len(x.ops))
	}
}
