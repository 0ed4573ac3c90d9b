package agent

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"qnemesis/internal/must"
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

// BenchmarkEtcdThroughput saturates one cluster with writes, with and without agents
// in turn, for about 90 s. The server, and the clients, run on the same cores.
//
//	go test ./internal/agent -run '^$' -bench EtcdThroughput
func BenchmarkEtcdThroughput(b *testing.B) {
	const clients, rounds, warmUp, span = 24, 10, 500 * time.Millisecond, 3 * time.Second
	c := newCluster(b, "--snapshot-count 10000", "--auto-compaction-mode revision --auto-compaction-retention 10000")
	s := newStage(b, c.ControlAddr.String(), c.names()...)
	c.start()
	s.begin()
	puts := c.load(clients, 0)
	var with, without, kept []float64
	var memory, agentCPU float64
	measure := func() (perSecond, cpuSeconds float64) {
		time.Sleep(warmUp)
		before, cpu, began := puts.Load(), c.agentCPUSeconds(), time.Now()
		time.Sleep(span)
		return float64(puts.Load()-before) / time.Since(began).Seconds(), c.agentCPUSeconds() - cpu
	}
	turns := []func(){
		func() { rate, _ := measure(); without = append(without, rate) },
		func() {
			c.startAgents(s)
			rate, cpu := measure()
			with, agentCPU, memory = append(with, rate), agentCPU+cpu, max(memory, c.peakMegabytes())
			c.stopAgents()
		},
	}
	for b.Loop() {
		for range rounds {
			for _, turn := range turns {
				turn()
			}
			kept = append(kept, 100*with[len(kept)]/without[len(kept)])
			slices.Reverse(turns) // so that drift favours neither
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(stat.Mean(without, nil), "puts/s-without")
	b.ReportMetric(stat.Mean(with, nil), "puts/s-with")
	b.ReportMetric(100*stat.Mean(with, nil)/stat.Mean(without, nil), "%-kept")
	b.ReportMetric(stat.StdErr(stat.StdDev(kept, nil), float64(len(kept))), "%-kept-stderr")
	b.ReportMetric(1e6*agentCPU/(floats.Sum(with)*span.Seconds()), "agents-µs/put")
	b.ReportMetric(memory, "peak-MB")
}

func (c *cluster) agentCPUSeconds() (total float64) {
	const userTime, systemTime, ticksPerSecond = 13, 14, 100
	for _, host := range c.Hosts {
		for _, proc := range agentProcs(host) {
			fields := strings.Fields(string(must.Get(os.ReadFile(proc + "/stat"))))
			total += float64(must.Get(strconv.Atoi(fields[userTime]))+must.Get(strconv.Atoi(fields[systemTime]))) / ticksPerSecond
		}
	}
	return total
}
