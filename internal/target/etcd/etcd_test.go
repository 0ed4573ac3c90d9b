package etcd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/lab"
	"qnemesis/internal/target"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

// patience is reached only by a test that fails.
const patience = 3 * time.Minute

var nodes = lab.Names(3)

func needEtcd(t *testing.T) {
	t.Helper()
	testneed.Root(t)
	for _, program := range programs {
		testneed.Program(t, program.Name, program.Package)
	}
	t.Parallel()
}

// step is a nemesis op, and the nodes that can't serve clients after it.
type step struct {
	f     string
	value edn.Value
	down  []string
}

// script is a chooser that takes each step only when clients have felt the one
// before, so it goes at the machine's pace, and stalls on a fault with no effect.
type script struct {
	steps []step
	taken int
	done  func()
	// streaks counts each node's latest replies since the last nemesis op: up for successes, down for errors.
	streaks [3]int
}

func (s *script) AddOps(_ int64, ops []edn.Op) error {
	for _, op := range ops {
		if op.Process == edn.Nemesis {
			s.streaks = [3]int{}
			continue
		}
		streak := &s.streaks[op.Process%int64(len(nodes))]
		if op.Errored {
			*streak = min(*streak, 0) - 1
		} else if op.Type == edn.OK {
			*streak = max(*streak, 0) + 1
		}
	}
	return nil
}

func (s *script) felt() bool {
	const enough = 4
	for i, node := range nodes {
		down := s.taken > 0 && slices.Contains(s.steps[s.taken-1].down, node)
		if down && s.streaks[i] > -enough || !down && s.streaks[i] < enough {
			return false
		}
	}
	return true
}

func (s *script) Next(nemesis.Request) (nemesis.Decision, error) {
	if !s.felt() {
		return nemesis.Decision{}, nil
	}
	if s.taken == len(s.steps) {
		if s.done != nil {
			s.done()
		}
		return nemesis.Decision{}, nil
	}
	next := s.steps[s.taken]
	s.taken++
	return nemesis.Decision{Op: &nemesis.Op{F: edn.Keyword(next.f), Value: &next.value, Decision: int64(s.taken)}}, nil
}

func (*script) AddEvents(int64, nemesis.Events) error       { return nil }
func (*script) Fire(nemesis.Firing) (nemesis.Strike, error) { return nemesis.Strike{}, nil }

var (
	all       = edn.Keyword("all")
	n1, n2    = edn.Vector(edn.String("n1")), edn.Vector(edn.String("n2"))
	isolateN3 = target.Grudge{"n1": {"n3"}, "n2": {"n3"}, "n3": {"n1", "n2"}}.Value()
)

func TestFaultsAreFeltAndHealed(t *testing.T) {
	needEtcd(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	chooser := &script{done: cancel, steps: []step{
		{target.Pause, n1, []string{"n1"}},
		{target.Kill, n1, []string{"n1"}},
		{target.Start, all, nil},
		{target.Pause, n2, []string{"n2"}},
		{target.Start, all, []string{"n2"}},
		{target.Resume, all, nil},
		{target.StartPartition, isolateN3, []string{"n3"}},
		{target.StopPartition, edn.Value{}, nil},
	}}
	var history strings.Builder
	config := Config{Options: target.Options{Duration: patience, History: &history}, Nodes: 3, LogDir: filepath.Join(t.TempDir(), "logs")}
	result, err := Run(ctx, config, chooser)
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("step %d was never felt (error: %v)", chooser.taken, err)
	}
	if result.Validity != target.Valid || result.Faults != 4 {
		t.Errorf("want a valid run with 4 faults, got %+v, %+v", result, result.Finding)
	}
	if got := strings.Count(history.String(), ":type :invoke"); got != result.Ops.Invoke {
		t.Errorf("the history has %d of %d invocations", got, result.Ops.Invoke)
	}
	for node, starts := range map[string]int{"n1": 2, "n2": 1, "n3": 1} {
		log, err := os.ReadFile(filepath.Join(config.LogDir, node+".log"))
		if got := strings.Count(string(log), `"starting an etcd server"`); got != starts {
			t.Errorf("%s's log shows %d starts, want %d (%v)", node, got, starts, err)
		}
	}
}

func TestRunEndsHealed(t *testing.T) {
	needEtcd(t)
	var history strings.Builder
	config := Config{Options: target.Options{Strategy: nemesis.Jepsen, Duration: time.Second, History: &history}, Nodes: 3}
	result, err := Run(t.Context(), config, &script{})
	if err != nil || result.Finding != nil || result.Elapsed < config.Duration+target.Recovery {
		t.Fatalf("got %+v, %+v, %v", result, result.Finding, err)
	}
	if !strings.Contains(history.String(), `:f :start, :value {"n1" :started`) {
		t.Error("the history has no final healing")
	}
}

func TestStaleReadsAreFound(t *testing.T) {
	needEtcd(t)
	config := Config{Options: target.Options{Duration: patience, StopAtFinding: true}, Nodes: 3, Bug: StaleReads}
	result, err := Run(t.Context(), config, &script{steps: []step{{f: target.StartPartition, value: isolateN3}}})
	if err != nil || result.Validity != target.Invalid || result.Finding.Kind != target.NotLinearizable {
		t.Fatalf("got %+v, %+v, %v", result, result.Finding, err)
	}
}

func startForTest(t *testing.T, config Config) *cluster {
	t.Helper()
	needEtcd(t)
	c, err := startCluster(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func TestDeathWithoutAKillIsACrash(t *testing.T) {
	for signal, evidence := range map[syscall.Signal]string{syscall.SIGABRT: "SIGABRT: abort", syscall.SIGKILL: "(signal: killed)"} {
		t.Run(signal.String(), func(t *testing.T) {
			config := Config{Options: target.Options{Duration: patience, StopAtFinding: true}, Nodes: 1}
			c := startForTest(t, config)
			if err := c.members[0].signal(signal); err != nil {
				t.Fatal(err)
			}
			result, err := runOn(t.Context(), c, config, &script{})
			if err != nil || result.Findings != 1 || result.Elapsed >= patience {
				t.Fatalf("got %+v, %v", result, err)
			}
			if f := result.Finding; f.Kind != target.Crash || f.Node != "n1" || !strings.Contains(f.Evidence, evidence) {
				t.Errorf("got %+v", f)
			}
		})
	}
}

func TestPrimariesIsTheLeader(t *testing.T) {
	c := startForTest(t, Config{Nodes: 3})
	await := func(unlike string) string {
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(startPoll) {
			if primaries := c.Primaries(); len(primaries) == 1 && primaries[0] != unlike {
				return primaries[0]
			}
		}
		t.Fatalf("no single leader other than %q", unlike)
		return ""
	}
	leader := await("")
	if err := c.carryOut(&target.Action{F: target.Kill, Nodes: []string{leader}}); err != nil {
		t.Fatal(err)
	}
	await(leader)
}

func TestBadConfigurations(t *testing.T) {
	second := target.Options{Duration: time.Second}
	for want, config := range map[string]Config{
		"choose none or stale-reads": {Options: second, Bug: "lost-vote"},
		"not -1":                     {Options: second, Nodes: -1},
		"not 10":                     {Options: second, Nodes: 10},
		"duration":                   {},
	} {
		if _, err := Run(t.Context(), config, &script{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
