package adaptive_test

import (
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
)

func TestThePlantedFaultIsPreferredOnlyByLearners(t *testing.T) {
	for _, c := range []struct {
		strategy  protocol.Strategy
		low, high float64
	}{{protocol.Adaptive, 0.5, 0.99}, {protocol.Random, 0.14, 0.26}} {
		for seed := range int64(3) {
			x := enginetest.Planted(t, c.strategy, seed)
			x.RunFor(20 * time.Minute)
			got := enginetest.Share(x.Ops[len(x.Ops)/2:], "planted")
			t.Logf("%s, seed %d: %.0f%% of the later faults are the planted one", c.strategy, seed, 100*got)
			if got < c.low || got > c.high {
				t.Errorf("want %v to %v", c.low, c.high)
			}
		}
	}
}

func TestAFailedFaultEarnsNothing(t *testing.T) {
	x := enginetest.Planted(t, protocol.Adaptive, 1)
	x.Fails = func(op protocol.Op) bool { return op.F.Name() == "planted" }
	x.RunFor(20 * time.Minute)
	if got := enginetest.Share(x.Ops[len(x.Ops)/2:], "planted"); got > 0.15 {
		t.Errorf("%.0f%% of the later faults are the one that always fails", 100*got)
	}
}

func TestAnIneffectiveFaultTeachesNothing(t *testing.T) {
	x := enginetest.Planted(t, protocol.Adaptive, 1)
	x.Result = enginetest.PlantedFindsNoTarget
	x.RunFor(20 * time.Minute)
	for _, step := range x.Steps {
		if step.F == "planted" && (step.Reward != 0 || !step.Ineffective) {
			t.Fatalf("it was scored: %+v", step)
		}
	}
	if got := enginetest.Share(x.Ops[len(x.Ops)/2:], "planted"); got == 0 || got > 0.3 {
		t.Errorf("%.0f%% of the later faults are the ineffective one, of five", 100*got)
	}
}

func TestTheNextRunStartsWithWhatWasLearned(t *testing.T) {
	x := enginetest.Planted(t, protocol.Adaptive, 1)
	x.RunFor(15 * time.Minute)
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Keyword("unknown")}))
	x.Restart()
	x.Rerun()
	x.RunFor(30 * time.Second)
	if got := enginetest.Share(x.Ops, "planted"); got < 0.5 {
		t.Errorf("%.0f%% of the second run's first %d faults are the planted one", 100*got, len(x.Ops))
	}
}
