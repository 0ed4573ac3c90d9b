package sim

import (
	"bytes"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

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
				c.Strategy = strategy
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

// A comparison relies on this to hunt without events.
func TestStrategiesWithoutFeedbackRunTheSameUnobserved(t *testing.T) {
	for _, strategy := range []nemesis.Strategy{nemesis.Random, nemesis.Jepsen, nemesis.JepsenMatched} {
		var histories [2]bytes.Buffer
		for i, observe := range []Observation{Functions, None} {
			c := Config{Observe: observe, NoisyKinds: 3, Options: target.Options{
				Strategy: strategy, Seed: 5, Duration: 3 * time.Minute, FaultRate: 30, History: &histories[i],
			}}
			runOnEngine(t, c)
		}
		if histories[0].Len() == 0 || !bytes.Equal(histories[0].Bytes(), histories[1].Bytes()) {
			t.Errorf("%s: the histories differ", strategy)
		}
	}
}

func TestALinkBoundsAStormOfMessages(t *testing.T) {
	c := newCluster(Config{Options: target.Options{Duration: time.Minute}}, &watcher{})
	before := len(c.agenda)
	for range 10 * linkBuffer {
		c.transmit(c.nodes[0], &pb.Message{To: new(uint64(2))})
	}
	if carried := len(c.agenda) - before; carried != linkBuffer+1 {
		t.Errorf("the link carried %d messages at once, want %d", carried, linkBuffer+1)
	}
}

func TestACrashIsStoredAsOne(t *testing.T) {
	c := Config{Bug: "compact-before-snapshot", Options: target.Options{Seed: 1, Duration: time.Hour, StopAtFinding: true}}
	result, doc := runOnEngine(t, c)
	if len(doc.Findings) != 1 || doc.Findings[0].Kind != "crash" || doc.Findings[0].Node != result.Finding.Node {
		t.Errorf("the target found %+v, and the engine has %+v", result.Finding, doc.Findings)
	}
}
