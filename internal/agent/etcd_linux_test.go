package agent

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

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
