package sim

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

var soak = flag.Duration("soak", 10*time.Minute, "the virtual time of each soak of the correct store")

// watcher lets Jepsen's schedule run, and looks at events if asked to.
type watcher struct {
	speed    float64
	every    time.Duration
	onEvents func(nemesis.Events)
}

func (w *watcher) AddOps(int64, []edn.Op) error                { return nil }
func (w *watcher) Fire(nemesis.Firing) (nemesis.Strike, error) { return nemesis.Strike{}, nil }

func (w *watcher) AddEvents(_ int64, e nemesis.Events) error {
	if w.onEvents != nil {
		w.onEvents(e)
	}
	return nil
}

func (w *watcher) Next(r nemesis.Request) (nemesis.Decision, error) {
	return nemesis.Decision{WaitUntil: r.Time + max(w.every, time.Second), Speed: w.speed}, nil
}

func jepsen(seed int64, duration time.Duration) Config {
	return Config{Options: target.Options{Strategy: nemesis.Jepsen, Seed: seed, Duration: duration, StopAtFinding: true}}
}

func mustRun(t testing.TB, c Config, chooser target.Chooser) target.Result {
	t.Helper()
	result, err := Run(t.Context(), c, chooser)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantValid(t *testing.T, result target.Result) {
	t.Helper()
	if result.Validity != target.Valid {
		t.Fatalf("the correct store is %s: %+v %+v", result.Validity, result, result.Finding)
	}
}

// monkey takes any action at any time, and strikes at every kind of event.
type monkey struct {
	watcher
	rand    *rand.Rand
	kinds   []string
	offers  []nemesis.Offer
	strike  *nemesis.Op
	due     time.Duration
	ops     int64
	firings map[string]int
}

func newMonkey(seed int64) *monkey {
	kinds := kindNames(0)[unseen+1 : firstStartUpKind]
	return &monkey{rand: target.Rand(seed, "monkey"), kinds: kinds, firings: map[string]int{}}
}

func pick[T any](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }

func (m *monkey) op(f, value edn.Value) *nemesis.Op {
	m.ops++
	return &nemesis.Op{F: f, Value: &value, Decision: m.ops}
}

func (m *monkey) Next(r nemesis.Request) (nemesis.Decision, error) {
	m.offers = r.Offers
	decision := nemesis.Decision{Op: m.strike}
	m.strike = nil
	if decision.Op == nil && r.Time >= m.due {
		m.due = r.Time + span{0, 2 * time.Second}.draw(m.rand)
		switch fault, n := pick(m.rand, Config{}.Setup().Faults), m.rand.IntN(10); {
		case n < 2:
			decision.Op = m.op(fault.F, pick(m.rand, fault.Values))
		case n < 3 && len(r.Offers) > 0:
			offer := pick(m.rand, r.Offers)
			decision.Op = m.op(offer.F, offer.Value)
		default:
			decision.Op = m.op(fault.Undo.F, fault.Undo.Value)
		}
	}
	decision.WaitUntil = m.due
	for id := range m.rand.Int64N(5) {
		trigger := nemesis.Trigger{ID: id + 1, Kind: pick(m.rand, m.kinds), Nodes: nodeNames[:], Freeze: true}
		decision.Triggers = append(decision.Triggers, trigger)
	}
	return decision, nil
}

func (m *monkey) Fire(f nemesis.Firing) (nemesis.Strike, error) {
	if m.strike != nil || m.rand.IntN(4) == 0 {
		return nemesis.Strike{}, nil
	}
	m.firings[f.Kind]++
	switch n := m.rand.IntN(8); {
	case n < 3:
		m.strike = m.op(edn.Keyword(pick(m.rand, []string{target.Kill, target.PowerLoss})), nodes(f.Node))
	case n < 5:
		m.strike = m.op(edn.Keyword(target.StartPartition), isolate(f.Node))
	case n < 6:
		m.strike = m.op(edn.Keyword(target.Pause), nodes(f.Node))
	case n < 7 && len(m.offers) > 0:
		offer := pick(m.rand, m.offers)
		m.strike = m.op(offer.F, offer.Value)
	default:
		m.strike = m.op(edn.Keyword(target.PowerLoss), edn.Keyword("all"))
	}
	return nemesis.Strike{Decision: m.strike.Decision}, nil
}

func nodes(names ...string) edn.Value {
	var items []edn.Value
	for _, name := range names {
		items = append(items, edn.String(name))
	}
	return edn.Vector(items...)
}

func others(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(nodeNames[:]), func(name string) bool { return slices.Contains(names, name) })
}

// isolate is the grudge that cuts some nodes off from the rest.
func isolate(names ...string) edn.Value {
	grudge := target.Grudge{}
	for _, name := range nodeNames {
		grudge[name] = names
		if slices.Contains(names, name) {
			grudge[name] = others(names...)
		}
	}
	return grudge.Value()
}

// soakRuns runs the correct store for the soak's time, in runs of ten minutes.
// Each must be valid, and must serve clients on all members after the final healing.
func soakRuns(t *testing.T, strategy nemesis.Strategy, chooser func(seed int64) target.Chooser) {
	t.Helper()
	const duration = 10 * time.Minute
	for seed := range max(1, int64(*soak/duration)) {
		config := jepsen(seed, duration)
		config.Strategy, config.Observe = strategy, Functions
		c := newCluster(config, chooser(seed))
		result, err := c.run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		wantValid(t, result)
		var applied []uint64
		for _, id := range c.members.voters {
			applied = append(applied, c.nodes[id-1].process.applied)
		}
		if len(c.Primaries()) == 0 || len(applied) < minMembers || slices.Max(applied)-slices.Min(applied) > 3 {
			t.Fatalf("seed %d did not recover: %v lead, and members %v applied %v", seed, c.Primaries(), c.members.voters, applied)
		}
	}
}

func TestCorrectStoreUnderJepsen(t *testing.T) {
	soakRuns(t, nemesis.JepsenMatched, func(seed int64) target.Chooser { return &watcher{speed: []float64{4, 1, 10, 25}[seed%4]} })
}

func TestCorrectStoreUnderFreezes(t *testing.T) {
	firings := map[string]int{}
	soakRuns(t, nemesis.Adaptive, func(seed int64) target.Chooser {
		m := newMonkey(seed)
		m.firings = firings
		return m
	})
	if t.Log(firings); len(firings) < 10 {
		t.Errorf("only %d kinds of event were struck at", len(firings))
	}
}

func TestSameSeedSameRunHoweverItIsWatched(t *testing.T) {
	history := func(seed int64, observe Observation, noise int, every time.Duration) string {
		var out strings.Builder
		c := jepsen(seed, 3*time.Minute)
		c.History, c.Observe, c.NoisyKinds = &out, observe, noise
		mustRun(t, c, &watcher{every: every})
		return out.String()
	}
	first := history(1, Functions, 0, time.Second)
	if first != history(1, Logs, 20, 7*time.Second) || first != history(1, None, 0, time.Minute) {
		t.Error("one seed gave two histories")
	}
	if first == history(2, Functions, 0, time.Second) {
		t.Error("two seeds gave one history")
	}
}

func TestEventsAreWellFormed(t *testing.T) {
	some := []string{"log:became leader", "fn:raft.becomeLeader", "fn:worker.task1", "file:sync *.wal", "net:recv tcp/2380 <512B"}
	for observe, want := range map[Observation][]string{Functions: some, Logs: some[:1], None: nil} {
		kinds, through := map[string]bool{}, map[string]time.Duration{}
		sent, received := map[nemesis.MessageID]time.Duration{}, map[nemesis.MessageID]time.Duration{}
		c := jepsen(1, 2*time.Minute)
		c.Observe, c.NoisyKinds, c.UselessFaults = observe, 5, 4
		wantValid(t, mustRun(t, c, &watcher{onEvents: func(batch nemesis.Events) {
			for _, e := range batch.Events {
				if e.Time < through[batch.Node] || e.Time > batch.Through {
					t.Fatalf("%+v is out of order on %s", e, batch.Node)
				}
				kinds[e.Kind], through[batch.Node], sent[e.Send], received[e.Recv] = true, e.Time, e.Time, e.Time
			}
			through[batch.Node] = batch.Through
		}}))
		for id, at := range received {
			if sentAt, ok := sent[id]; id != 0 && (!ok || sentAt >= at) {
				t.Fatalf("message %d arrived before it was sent", id)
			}
		}
		got := slices.DeleteFunc(slices.Clone(some), func(k string) bool { return !kinds[k] })
		if !slices.Equal(got, want) {
			t.Errorf("observing %s gave %v", observe, slices.Sorted(maps.Keys(kinds)))
		}
	}
}

func TestBadConfigsAndCancellation(t *testing.T) {
	good := jepsen(1, time.Hour).Options
	for _, c := range []Config{{}, {Options: good, Bug: "moth"}, {Options: good, Observe: "all"}, {Options: good, NoisyKinds: -1}} {
		if _, err := Run(t.Context(), c, &watcher{}); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, Config{Options: good}, &watcher{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
}

// BenchmarkJepsen runs the cluster without the engine; an op is a virtual hour.
func BenchmarkJepsen(b *testing.B) {
	b.ReportAllocs()
	for seed := int64(0); b.Loop(); seed++ {
		mustRun(b, jepsen(seed, time.Hour), &watcher{})
	}
}
