package sim

import (
	"strings"
	"testing"
	"time"

	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// forgetful is a run of the engine whose records nobody keeps.
type forgetful struct{ *nemesis.Run }

func (f forgetful) Next(r nemesis.Request) (nemesis.Decision, error) {
	f.Drain()
	return f.Run.Next(r)
}

func runOnEngine(t testing.TB, c Config) (target.Result, nemesis.Document) {
	t.Helper()
	campaign, err := nemesis.NewCampaign(c.Strategy)
	if err != nil {
		t.Fatal(err)
	}
	run, err := campaign.Start("test", c.Setup())
	if err != nil {
		t.Fatal(err)
	}
	result := mustRun(t, c, forgetful{run})
	if err := run.Finish(result.Verdict()); err != nil {
		t.Fatal(err)
	}
	return result, run.Document()
}

func TestCorrectStoreUnderEveryStrategy(t *testing.T) {
	for _, strategy := range nemesis.Strategies() {
		t.Run(string(strategy), func(t *testing.T) {
			t.Parallel()
			duration := min(*soak, time.Hour)
			for seed := range int64(*soak / duration) {
				c := jepsen(seed, duration)
				c.Strategy, c.FaultRate = strategy, 20
				result, doc := runOnEngine(t, c)
				if wantValid(t, result); doc.Verdict != "pass" {
					t.Fatalf("seed %d: the engine says %s: %+v %q", seed, doc.Verdict, doc.Findings, doc.Warnings)
				}
				if result.Faults == 0 || doc.ByType.OK != int64(result.Ops.OK) || doc.LateEvents > 0 {
					t.Fatalf("seed %d: the target counts %+v, and the engine %+v with %d late events", seed, result, doc.ByType, doc.LateEvents)
				}
			}
		})
	}
}

func TestSameSeedSameRunWithTriggers(t *testing.T) {
	var histories [2]strings.Builder
	for i := range histories {
		c := jepsen(3, 10*time.Minute)
		c.Strategy, c.History, c.UselessFaults, c.NoisyKinds = nemesis.Adaptive, &histories[i], 2, 10
		if _, doc := runOnEngine(t, c); doc.Strikes == 0 {
			t.Error("no trigger struck")
		}
	}
	if histories[0].String() != histories[1].String() {
		t.Error("one seed gave two histories")
	}
}

// BenchmarkAdaptive runs the cluster with the engine; an op is a virtual hour.
func BenchmarkAdaptive(b *testing.B) {
	b.ReportAllocs()
	for seed := int64(0); b.Loop(); seed++ {
		c := jepsen(seed, time.Hour)
		c.Strategy = nemesis.Adaptive
		runOnEngine(b, c)
	}
}
