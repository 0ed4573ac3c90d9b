package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	protocol "qnemesis/internal/client"
	"qnemesis/internal/target"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

const (
	saveSnapshot = "fn:snap.(*Snapshotter).save"
	restart      = "fn:etcdserver.restartNode"
	// judging is how far the history must pass an exit for the engine to judge it.
	judging = 3 * time.Second
)

// isolateAll keeps any candidate from winning, so an election must follow the healing.
var isolateAll = target.Grudge{"n1": {"n2", "n3"}, "n2": {"n1", "n3"}, "n3": {"n1", "n2"}}.Value()

// scene is a nemesis op, and the events that must follow it before the next.
type scene struct {
	f     string
	value edn.Value
	// at is the kind of event on n2 that the op strikes at, if any.
	at   string
	then []string
}

// director chooses the faults, while the real engine watches and judges.
type director struct {
	*nemesis.Run
	scenes []scene
	played int
	since  time.Duration
	// seen has the kinds of event since the last op, and nodes says where each ever happened.
	seen     map[string]bool
	nodes    map[string]map[string]bool
	firing   *nemesis.Firing
	onStrike func()
	done     func()
}

func (d *director) AddEvents(batch int64, events nemesis.Events) error {
	for _, event := range events.Events {
		if event.Time >= d.since {
			d.seen[event.Kind] = true
		}
		if d.nodes[event.Kind] == nil {
			d.nodes[event.Kind] = map[string]bool{}
		}
		d.nodes[event.Kind][events.Node] = true
	}
	return d.Run.AddEvents(batch, events)
}

func (d *director) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	d.firing = &firing
	d.onStrike()
	return nemesis.Strike{Decision: int64(d.played + 1), Kills: true}, nil
}

func (d *director) Next(request nemesis.Request) (nemesis.Decision, error) {
	_, err := d.Run.Next(request)
	if err != nil || d.played > 0 && slices.ContainsFunc(d.scenes[d.played-1].then, func(kind string) bool { return !d.seen[kind] }) {
		return nemesis.Decision{}, err
	}
	if d.played == len(d.scenes) {
		if request.Time > d.since+judging {
			d.done()
		}
		return nemesis.Decision{}, nil
	}
	next := d.scenes[d.played]
	if next.at != "" && d.firing == nil {
		// Only the firing can wake the driver before the run is over.
		trigger := nemesis.Trigger{ID: 1, Kind: next.at, Nodes: []string{"n2"}, Freeze: true}
		return nemesis.Decision{WaitUntil: request.Time + patience, Triggers: []nemesis.Trigger{trigger}}, nil
	}
	d.played++
	op := &nemesis.Op{F: edn.Keyword(next.f), Value: &next.value, Decision: int64(d.played), Trigger: d.firing}
	d.since, d.seen, d.firing = request.Time, map[string]bool{}, nil
	return nemesis.Decision{Op: op}, nil
}

func newDirector(t *testing.T, setup nemesis.Setup, scenes ...scene) *director {
	setup.Strategy = nemesis.Jepsen
	campaign, err := nemesis.NewCampaign(setup.Strategy)
	if err != nil {
		t.Fatal(err)
	}
	run, err := campaign.Start("run", setup)
	if err != nil {
		t.Fatal(err)
	}
	return &director{Run: run, scenes: scenes, seen: map[string]bool{}, nodes: map[string]map[string]bool{}}
}

func TestAgents(t *testing.T) {
	needEtcd(t)
	program := testneed.Qnemesis(t)
	t.Run("see inside, and strike at a function", func(t *testing.T) { testScenes(t, program) })
	t.Run("are on in the run command", func(t *testing.T) { testRunCommand(t, program) })
}

// testRunCommand has the real engine choose, and arm the triggers.
func testRunCommand(t *testing.T, program string) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), program, "run", "--target", "etcd", "--nodes", "3", "--duration", "10s", "--json", "--data", t.TempDir())
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	var got nemesis.Document
	if err := errors.Join(err, json.Unmarshal(output, &got)); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	checkObserved(t, got)
}

func testScenes(t *testing.T, program string) {
	var history strings.Builder
	config := Config{Options: target.Options{Duration: patience, History: &history}, Nodes: 3}
	c := startForTest(t, config)
	config.Agent = program
	d := newDirector(t, config.Setup(),
		scene{f: target.StartPartition, value: isolateAll, then: []string{"fn:raft.(*raft).becomeCandidate", "log:became candidate at term"}},
		scene{f: target.StopPartition, then: []string{"fn:raft.(*raft).becomeLeader", "log:became leader at term"}},
		scene{f: target.Kill, value: n2, at: saveSnapshot, then: []string{"proc:exit"}},
		scene{f: target.Start, value: all, then: []string{restart, "log:restarting local member", saveSnapshot, "log:saved snapshot"}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d.done = func() { checkAgentsMemory(t, c); cancel() }
	victim := fmt.Sprint("/proc/", c.members[1].life.process.Pid())
	d.onStrike = func() { awaitStop(t, victim) }

	result, err := runOn(ctx, c, config, d)
	if !errors.Is(err, context.Canceled) || d.Finish(result.Verdict()) != nil {
		t.Fatalf("%v; after scene %d came only %q; agents: %+v", err, d.played, slices.Sorted(maps.Keys(d.seen)), d.Document().Agents)
	}
	if !regexp.MustCompile(`:f :kill.*:trigger \{.*Snapshotter\)\.save.*:frozen\? ?true`).MatchString(history.String()) {
		t.Error("the freeze is not in the history")
	}
	if got := d.nodes[restart]; len(got) != 1 || !got["n2"] {
		t.Errorf("n2's restart was seen on %v", got)
	}
	checkKilledWhileSaving(t, c.members[1])
	got := d.Document()
	checkObserved(t, got)
	if slices.ContainsFunc(got.Agents, func(a nemesis.Agent) bool { return a.Health.Dropped > 0 || len(a.Health.Problems) > 0 }) {
		t.Errorf("agents: %+v", got.Agents)
	}
}

// checkKilledWhileSaving looks for a snapshot that the member's first life began and never saved.
func checkKilledWhileSaving(t *testing.T, m *member) {
	log, err := os.ReadFile(m.host.Path(logFile))
	firstLife, _, _ := strings.Cut(string(log), "restarting local member")
	begun, saved := strings.Count(firstLife, `"triggering snapshot"`), strings.Count(firstLife, `"saved snapshot"`)
	if err != nil || begun <= saved {
		t.Errorf("the kill was not exact: %d snapshots begun, and %d saved (%v)", begun, saved, err)
	}
}

func checkObserved(t *testing.T, got nemesis.Document) {
	receives := got.MatchedReceives + got.UnmatchedReceives
	t.Logf("%v: %d kinds of event, %d cross-node pairs, %d of %d receives matched",
		got.Duration.Round(time.Second), got.EventKinds, got.CrossNodePairs, got.MatchedReceives, receives)
	if got.CrossNodePairs == 0 || receives < 100 || got.MatchedReceives*100 < receives*99 {
		t.Error("want cross-node pairs, and 99% of receives matched")
	}
	if len(got.Agents) != 3 || len(got.Findings) > 0 {
		t.Errorf("want three agents and no findings: %+v, %+v", got.Agents, got.Findings)
	}
}

// status is the first word of a field in a process's /proc status.
func status(proc, field string) string {
	text, _ := os.ReadFile(proc + "/status")
	var word string
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	_, _ = fmt.Sscan(rest, &word)
	return word
}

func awaitStop(t *testing.T, proc string) {
	for deadline := time.Now().Add(patience); status(proc, "State") != "T"; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Error("the process was not frozen")
			return
		}
	}
}

func checkAgentsMemory(t *testing.T, c *cluster) {
	const limit = 50e6
	for _, m := range c.members {
		pid, _ := os.ReadFile(m.host.Path(agentPIDFile))
		peak, err := strconv.ParseFloat(status(m.host.Path("/proc")+"/"+strings.TrimSpace(string(pid)), "VmHWM"), 64)
		t.Logf("the agent on %s peaked at %.1f MB", m.host.Name, peak*1024/1e6)
		if err != nil || peak*1024 >= limit {
			t.Errorf("want under 50 MB (%v)", err)
		}
	}
}

func TestGatewayNeedsItsToken(t *testing.T) {
	g := newGateway(&script{}, func(string) bool { return false })
	server := httptest.NewServer(g.routes())
	defer server.Close()
	for token, want := range map[string]int{"": http.StatusUnauthorized, "guess": http.StatusUnauthorized, g.token: 0} {
		_, err := protocol.New(server.URL, token).Run(gatewayRun).Fire(t.Context(), nemesis.Firing{})
		if protocol.Status(err) != want || want == 0 && err != nil {
			t.Errorf("token %q gave %v", token, err)
		}
	}
}

func TestACrashThatTheTargetSawIsNotReportedTwice(t *testing.T) {
	d := newDirector(t, Config{Nodes: 3}.Setup())
	g := newGateway(d, func(node string) bool { return node == "n1" })
	err := g.AddOps(0, []edn.Op{{Type: edn.Invoke, F: "read", Time: time.Minute}})
	for _, node := range []string{"n1", "n2"} {
		err = errors.Join(err, g.AddEvents(0, nemesis.Events{Node: node, Crashes: []nemesis.Crash{{Time: time.Second, Kind: "panic", Summary: node}}}))
	}
	err = errors.Join(err, d.Finish(nemesis.Verdict{Valid: edn.Bool(true)}))
	if found := d.Document().Findings; err != nil || len(found) != 1 || found[0].Node != "n2" {
		t.Errorf("got %+v, %v", found, err)
	}
}
