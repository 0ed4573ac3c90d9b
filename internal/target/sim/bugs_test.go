package sim

import (
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// cue is a nemesis op that comes some seconds after the last, or at an event.
type cue struct {
	after float64
	// on is a kind of event on one of among; value is then made from its node.
	on    string
	among []string
	f     string
	value func(node string) edn.Value
}

func after(seconds float64, f string, value edn.Value) cue {
	return cue{after: seconds, f: f, value: func(string) edn.Value { return value }}
}

func killAt(kind, node string) cue {
	return cue{on: kind, among: []string{node}, f: target.Kill, value: func(node string) edn.Value { return nodes(node) }}
}

func start(seconds float64) cue { return after(seconds, target.Start, edn.Keyword("all")) }
func heal(seconds float64) cue  { return after(seconds, target.StopPartition, edn.Value{}) }

func cut(seconds float64, names ...string) cue {
	return after(seconds, target.StartPartition, isolate(names...))
}

func remove(seconds float64, node string) cue {
	return after(seconds, target.RemoveNode, edn.String(node))
}

// A reproducer is a schedule in terms of the first leader and its followers,
// and words from the finding that it must give. Its faults are all in the catalogue.
type reproducer struct {
	evidence string
	cues     func(leader string, f []string) []cue
}

var reproducers = map[string]reproducer{
	"unconfirmed-read": {"not linearizable", func(leader string, _ []string) []cue {
		return []cue{cut(0, leader), heal(10)}
	}},
	"read-at-startup": {"not linearizable", func(_ string, f []string) []cue {
		return []cue{after(0, target.Kill, edn.Keyword("all")), start(1), after(5, target.Kill, nodes(f[:2]...)), start(5)}
	}},
	"fail-on-leader-change": {"not linearizable", func(leader string, f []string) []cue {
		return []cue{after(0, target.Pause, nodes(leader, f[0], f[1])), after(4, target.Resume, edn.Keyword("all"))}
	}},
	"ack-before-sync": {"Was the raft log corrupted", func(_ string, f []string) []cue {
		return []cue{after(0, target.PowerLoss, nodes(f[:2]...)), start(0)}
	}},
	"members-from-config": {"not linearizable", func(leader string, f []string) []cue {
		return []cue{remove(0, f[2]), remove(1, f[3]), after(25, target.Kill, nodes(f[1])), cut(0, leader, f[0]), start(0), heal(15)}
	}},
	"early-removal": {"not linearizable", func(leader string, f []string) []cue {
		return []cue{cut(0, leader, f[0]), remove(0, f[2]), remove(0, f[3]), heal(15)}
	}},
	"rollback-from-log": {"membership rollback", func(leader string, f []string) []cue {
		return []cue{remove(0, f[3]), cut(40, leader), remove(0, f[2]), heal(3)}
	}},
	"stale-snapshot-name": {"no such file", func(leader string, f []string) []cue {
		return []cue{after(0, target.Kill, nodes(f[1])), cut(0, f[0]), heal(35), cut(1, leader), start(4)}
	}},
	"index-apart-from-data": {"not linearizable", func(_ string, f []string) []cue {
		return []cue{killAt("file:write db", f[0]), start(0)}
	}},
	"unsynced-vote": {"", func(leader string, f []string) []cue {
		return []cue{
			after(0, target.Pause, nodes(leader)),
			{on: "fn:raft.becomeLeader", among: f, f: target.StartPartition, value: func(node string) edn.Value { return isolate(node) }},
			{f: target.PowerLoss, value: func(struck string) edn.Value { return nodes(others(struck, leader)...) }},
			start(0), after(0, target.Resume, edn.Keyword("all")), heal(4),
		}
	}},
	"compact-before-snapshot": {"is out of range", func(_ string, f []string) []cue {
		return []cue{killAt("file:unlink *.wal", f[0]), start(0)}
	}},
	"state-before-snapshot": {"is out of range", func(_ string, f []string) []cue {
		return []cue{cut(0, f[0]), heal(35), killAt("file:create *.snap.tmp", f[0]), start(0)}
	}},
	"cache-outlives-snapshot": {"not linearizable", func(_ string, f []string) []cue {
		return []cue{cut(10, f[0]), heal(30)}
	}},
	"laggard-panic": {"lagging member", func(_ string, f []string) []cue {
		return []cue{after(0, target.Kill, nodes(f[0])), start(17)}
	}},
	"serves-alone": {"not linearizable", func(_ string, f []string) []cue {
		return []cue{cut(0, f[0]), heal(40)}
	}},
}

// script is a chooser that plays a reproducer once the cluster has settled.
type script struct {
	watcher
	cluster    *cluster
	reproducer reproducer
	cues       []cue
	played     int
	// since is when the last op completed, or negative while it runs.
	since  time.Duration
	struck string
	fired  bool
}

func (s *script) Next(r nemesis.Request) (nemesis.Decision, error) {
	const settled = 5 * time.Second
	if r.Time < settled {
		return nemesis.Decision{WaitUntil: settled}, nil
	}
	if s.cues == nil {
		leader := s.cluster.Primaries()[0]
		s.cues, s.since = s.reproducer.cues(leader, others(leader)), r.Time
	}
	if s.since < 0 {
		s.since = r.Time
	}
	idle := nemesis.Decision{WaitUntil: r.Time + time.Hour}
	if s.played == len(s.cues) {
		return idle, nil
	}
	next := s.cues[s.played]
	if next.on != "" && !s.fired {
		idle.Triggers = []nemesis.Trigger{{ID: 1, Kind: next.on, Nodes: next.among, Freeze: true}}
		return idle, nil
	}
	if due := s.since + time.Duration(next.after*float64(time.Second)); due > r.Time {
		return nemesis.Decision{WaitUntil: due}, nil
	}
	s.played, s.since, s.fired = s.played+1, -1, false
	return nemesis.Decision{Op: &nemesis.Op{F: edn.Keyword(next.f), Value: new(next.value(s.struck)), Decision: int64(s.played)}}, nil
}

func (s *script) Fire(f nemesis.Firing) (nemesis.Strike, error) {
	s.struck, s.fired = f.Node, true
	return nemesis.Strike{Decision: int64(s.played + 1)}, nil
}

func play(t *testing.T, r reproducer, bug string, seed int64, observe Observation) target.Result {
	t.Helper()
	config := jepsen(seed, time.Minute)
	config.Strategy, config.Bug, config.Observe = nemesis.Adaptive, bug, observe
	s := &script{reproducer: r}
	s.cluster = newCluster(config, s)
	result, err := s.cluster.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestEveryBugHasAReproducer(t *testing.T) {
	// The clients' ops are random, so a schedule needn't fail on every seed.
	const seeds = 20
	noFaults := reproducer{cues: func(string, []string) []cue { return []cue{} }}
	for _, bug := range Bugs() {
		t.Run(bug.Name, func(t *testing.T) {
			r := reproducers[bug.Name]
			for seed := range int64(seeds) {
				if f := play(t, r, bug.Name, seed, Functions).Finding; f != nil && strings.Contains(f.Evidence, r.evidence) {
					t.Logf("seed %d, at %v: %.100q", seed, f.Time, f.Evidence)
					wantValid(t, play(t, r, NoBug, seed, Functions))
					wantValid(t, play(t, noFaults, bug.Name, seed, Functions))
					return
				}
			}
			t.Errorf("no finding with %q on %d seeds", r.evidence, seeds)
		})
	}
}

func TestALogLineIsTooLateForANarrowWindow(t *testing.T) {
	atTheLine := reproducer{cues: func(_ string, f []string) []cue { return []cue{killAt("log:compacted log", f[0]), start(0)} }}
	result := play(t, atTheLine, "compact-before-snapshot", 0, Functions)
	if wantValid(t, result); result.Faults != 1 {
		t.Errorf("%d faults were struck", result.Faults)
	}
}

func TestAKillKeepsWhatWasWritten(t *testing.T) {
	kills := reproducer{cues: func(_ string, f []string) []cue { return []cue{after(0, target.Kill, nodes(f[:2]...)), start(0)} }}
	for seed := range int64(5) {
		wantValid(t, play(t, kills, "ack-before-sync", seed, None))
	}
}

func TestALongBugNeedsItsFaultToStand(t *testing.T) {
	brief := reproducer{cues: func(_ string, f []string) []cue { return []cue{cut(10, f[0]), heal(3)} }}
	for _, bug := range Bugs() {
		if bug.Class == Long {
			wantValid(t, play(t, brief, bug.Name, 0, None))
		}
	}
}

func TestAThirdOfTheBugsAreHeldOut(t *testing.T) {
	classes, heldOut := map[Class]int{}, map[Class]int{}
	for i, bug := range Bugs() {
		classes[bug.Class]++
		if bug.HeldOut {
			heldOut[bug.Class]++
		}
		if bug.HeldOut != (i%3 == 2) {
			t.Errorf("%s breaks the rule that every third bug is held out", bug.Name)
		}
	}
	for _, class := range []Class{Easy, Sequence, Narrow, Long} {
		if classes[class] < 3 || heldOut[class] == 0 {
			t.Errorf("%d bugs are %s, and %d of them held out", classes[class], class, heldOut[class])
		}
	}
}
