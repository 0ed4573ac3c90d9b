package paper_test

import (
	"slices"
	"testing"
	"time"

	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
)

func TestPaperRewardsOnlyNewStates(t *testing.T) {
	x := enginetest.Planted(t, protocol.Paper, 1)
	x.Fails = func(op protocol.Op) bool { return op.F.Name() == "planted" && op.Decision%2 == 0 }
	x.RunFor(5 * time.Minute)
	for _, step := range x.Steps[len(x.Steps)/2:] {
		want := -1.0
		if step.F == "planted" && !step.Failed {
			want = 0
		}
		if step.F != "" && step.Reward != want {
			t.Errorf("%+v, want the reward %v", step, want)
		}
	}
}

func TestPaperIsNotDrawnToAnIneffectiveFault(t *testing.T) {
	x := enginetest.Planted(t, protocol.Paper, 1)
	x.Result, x.Events = enginetest.PlantedFindsNoTarget, nil
	x.RunFor(time.Hour)
	if got := enginetest.Share(x.Ops[len(x.Ops)/2:], "planted"); got == 0 || got > 0.27 {
		t.Errorf("%.0f%% of the later faults are the ineffective one, of five", 100*got)
	}
}

func TestPaperKeepsThePublishedBeat(t *testing.T) {
	x := enginetest.Start(t, protocol.Paper, enginetest.CombinedSetup(3))
	x.RunFor(2 * time.Minute)
	var lengths []time.Duration
	for _, step := range x.Steps {
		if step.Episode == 1 && step.End > step.Completed+time.Millisecond {
			lengths = append(lengths, step.End-step.Completed)
		}
	}
	if want := append(slices.Repeat([]time.Duration{2500 * time.Millisecond}, 12), 5*time.Second); !slices.Equal(lengths, want) {
		t.Errorf("an episode's steps lasted %v, want %v", lengths, want)
	}
}
