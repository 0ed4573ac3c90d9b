package agent

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/lab"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

func TestEtcdUnderFaults(t *testing.T) {
	iptables, pkill := testneed.Program(t, "iptables", "iptables"), testneed.Program(t, "pkill", "procps")
	c := newCluster(t, "--snapshot-count 200")
	s := newStage(t, c.ControlAddr.String(), c.names()...)
	events := s.record()
	c.startAgents(s)
	c.start()
	stop := s.begin()
	_, stopLoad := c.load(6, 5*time.Millisecond)
	kinds := map[string]bool{}
	defer func() {
		if t.Failed() {
			t.Logf("agents: %+v\nkinds: %q", s.document().Agents, slices.Sorted(maps.Keys(kinds)))
		}
	}()
	await := func(wanted ...string) {
		for _, kind := range wanted {
			observetest.Await(t, kind, func() bool {
				for _, event := range slices.Concat(events("n1"), events("n2"), events("n3")) {
					kinds[event.Kind] = true
				}
				return kinds[kind]
			})
		}
	}
	await("fn:snap.(*Snapshotter).save", "log:saved snapshot")

	n1 := c.Hosts[0]
	s.nemesis("start-partition", "n1", func() {
		for _, peer := range c.Hosts[1:] {
			must(n1.Run(exec.Command(iptables, "-A", "INPUT", "-s", peer.Addr.String(), "-j", "DROP")))
			must(peer.Run(exec.Command(iptables, "-A", "INPUT", "-s", n1.Addr.String(), "-j", "DROP")))
		}
	})
	await("fn:raft.(*raft).becomeCandidate", "log:became candidate at term")
	s.nemesis("stop-partition", "n1", func() {
		for _, host := range c.Hosts {
			must(host.Run(exec.Command(iptables, "-F")))
		}
	})
	await("fn:raft.(*raft).becomeLeader", "log:became leader at term")

	firings := s.script(nemesis.Trigger{ID: 1, Kind: "fn:snap.(*Snapshotter).save", Nodes: []string{"n2"}, Freeze: true},
		&nemesis.Strike{Decision: 1, Hold: time.Minute})
	observetest.Await(t, "a freeze at a snapshot", func() bool { return len(firings) > 0 })
	s.nemesis("kill", "n2", func() {
		observetest.Await(t, "n2 to stop", func() bool {
			return strings.HasPrefix(procStatus("/proc/"+strconv.Itoa(c.members[1].Pid()), "State"), "T")
		})
		must(c.Hosts[1].Run(exec.Command(pkill, "-9", "-f", "etcd")))
		await("proc:exit")
	})
	s.nemesis("start", "n2", func() { c.startMember(1) })
	await("fn:etcdserver.restartNode", "log:restarting local member", "proc:start")
	time.Sleep(3 * time.Second) // for the kill to be judged

	memory := c.peakMegabytes()
	stopLoad()
	stop()
	c.onAll(func(_ int, host *lab.Host) { must(host.Run(exec.Command(pkill, "-9", "-f", "etcd"))) }) // teardown
	c.stopAgents()
	checkEtcdRun(t, s.finish(), memory)
	t.Logf("%q", slices.DeleteFunc(slices.Sorted(maps.Keys(kinds)), func(kind string) bool { return strings.HasPrefix(kind, "log:") }))
	for _, node := range []string{"n1", "n3"} {
		if slices.ContainsFunc(events(node), func(e nemesis.Event) bool { return e.Kind == "fn:etcdserver.restartNode" }) {
			t.Errorf("%s counted n2's restart", node)
		}
	}
}

func checkEtcdRun(t *testing.T, got nemesis.Document, memory float64) {
	receives := got.MatchedReceives + got.UnmatchedReceives
	t.Logf("%v: %d events of %d kinds, %d cross-node pairs, %d of %d receives matched; the agent, with its watchdog's own pages, peaked at %.1f MB",
		got.Duration.Round(time.Second), got.Events, got.EventKinds, got.CrossNodePairs, got.MatchedReceives, receives, memory)
	if got.CrossNodePairs == 0 || receives < 100 || got.MatchedReceives*100 < receives*99 {
		t.Error("want cross-node pairs, and 99% of receives matched")
	}
	if memory == 0 || memory >= 50 {
		t.Error("want under 50 MB")
	}
	if len(got.Findings) > 0 {
		t.Errorf("findings: %+v", got.Findings)
	}
	for _, agent := range got.Agents {
		if agent.Health.Dropped > 0 || len(agent.Health.Problems) > 0 {
			t.Errorf("%+v", agent)
		}
	}
}

// BenchmarkEtcdCalmWindows reports how many states a fault-free minute has, with every source on.
//
//	go test ./internal/agent -run '^$' -bench EtcdCalmWindows -benchtime 1x
func BenchmarkEtcdCalmWindows(b *testing.B) {
	c := newCluster(b)
	s := newStage(b, c.ControlAddr.String(), c.names()...)
	c.startAgents(s)
	c.start()
	c.load(6, 50*time.Millisecond)
	s.begin()
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	got := s.document()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(got.States), "states")
	b.ReportMetric(got.Epsilon, "epsilon")
	b.ReportMetric(float64(got.MatchedReceives), "matched")
	b.ReportMetric(float64(got.UnmatchedReceives), "unmatched")
}

// BenchmarkEtcdThroughput saturates one cluster with writes, with and without
// agents in turn. The server, and the clients, run on the same cores.
//
//	go test ./internal/agent -run '^$' -bench EtcdThroughput -benchtime 10x
func BenchmarkEtcdThroughput(b *testing.B) {
	const clients, warmUp, span = 24, time.Second, 4 * time.Second
	c := newCluster(b, "--snapshot-count 10000", "--auto-compaction-mode revision --auto-compaction-retention 10000")
	s := newStage(b, c.ControlAddr.String(), c.names()...)
	c.start()
	s.begin()
	puts, _ := c.load(clients, 0)
	var with, without, memory, agentCPU float64
	measure := func() (perSecond, cpuSeconds float64) {
		time.Sleep(warmUp)
		before, cpu, began := puts.Load(), c.agentCPUSeconds(), time.Now()
		time.Sleep(span)
		return float64(puts.Load()-before) / time.Since(began).Seconds(), c.agentCPUSeconds() - cpu
	}
	turns := []func(){
		func() { rate, _ := measure(); without += rate },
		func() {
			c.startAgents(s)
			rate, cpu := measure()
			with, agentCPU, memory = with+rate, agentCPU+cpu, max(memory, c.peakMegabytes())
			c.stopAgents()
		},
	}
	for b.Loop() {
		for _, turn := range turns {
			turn()
		}
		slices.Reverse(turns) // so that drift favours neither
	}
	rounds, got := float64(b.N), s.document()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(without/rounds, "puts/s-without")
	b.ReportMetric(with/rounds, "puts/s-with")
	b.ReportMetric(100*with/without, "%-kept")
	b.ReportMetric(100*agentCPU/(rounds*span.Seconds()*float64(len(c.Hosts))), "%-core/agent")
	b.ReportMetric(memory, "peak-MB")
	b.ReportMetric(100*float64(got.MatchedReceives)/float64(got.MatchedReceives+got.UnmatchedReceives), "%-matched")
}

func (c *cluster) agentCPUSeconds() (total float64) {
	const userTime, systemTime, ticksPerSecond = 13, 14, 100
	for _, host := range c.Hosts {
		for _, proc := range agentProcs(host) {
			stat := strings.Fields(string(must(os.ReadFile(proc + "/stat"))))
			total += float64(must(strconv.Atoi(stat[userTime]))+must(strconv.Atoi(stat[systemTime]))) / ticksPerSecond
		}
	}
	return total
}
