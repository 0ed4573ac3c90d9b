package agentbench_test

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/server"
)

var rounds = flag.Int("rounds", 48, "how many times BenchmarkThroughput measures with agents, and without")

const (
	// The clients' JVM takes about as long as the agents' calibration to warm up.
	calibration, settling  = 45 * time.Second, time.Second
	earlySpan, settledSpan = 5 * time.Second, 10 * time.Second
	// A cluster's data and history only grow, and would fill the memory.
	roundsPerCluster = 16
	// An agent watches every packet, at its full pace, until it has seen how busy its node and the machine are.
	sizingUp    = 4500 * time.Millisecond
	agentFolder = "/opt/qnemesis/"
)

// BenchmarkThroughput lets a suite's clients go as fast as they can, and stops and starts the adapter's agents in turn.
// The first seconds after each switch are reported apart, since they may still bear the cost of starting.
//
//	go test ./jepsen-tests/agentbench -bench Throughput -benchtime 1x -timeout 0
func BenchmarkThroughput(b *testing.B) {
	eachSystem(b, func(b *testing.B, suite []string) {
		var early, settled pairedRates
		var memory float64
		order := rand.New(rand.NewPCG(1, 1))
		for left := *rounds; left > 0; left -= roundsPerCluster {
			c := startUnderLoad(b, suite)
			time.Sleep(calibration)
			for range min(left, roundsPerCluster) {
				// A fixed order can fall into step with the database's own rhythm, such as its garbage collector's.
				first := order.IntN(2) == 0
				for _, on := range []bool{first, !first} {
					c.switchAgents(on)
					early.add(on, c.rate(earlySpan))
					settled.add(on, c.rate(settledSpan))
					c.all.refresh()
					memory = max(memory, c.all.peakMegabytes())
				}
			}
			c.tearDown()
		}
		early.report(b, "early")
		settled.report(b, "settled")
		b.ReportMetric(stat.Mean(settled.without, nil), "ops/s-without")
		b.ReportMetric(memory, "peak-MB")
	})
}

// pairedRates has one rate with agents, and one without, from each round.
type pairedRates struct{ with, without []float64 }

func (r *pairedRates) add(on bool, rate float64) {
	if on {
		r.with = append(r.with, rate)
	} else {
		r.without = append(r.without, rate)
	}
}

// report gives the geometric mean of the rounds' ratios, and its 95% interval.
func (r *pairedRates) report(b *testing.B, name string) {
	b.Logf("%s: with agents %.0f, and without %.0f", name, r.with, r.without)
	var ratios []float64
	for i := range r.with {
		ratios = append(ratios, math.Log(r.with[i]/r.without[i]))
	}
	n := float64(len(ratios))
	mean, deviation := stat.MeanStdDev(ratios, nil)
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * stat.StdErr(deviation, n)
	b.ReportMetric(100*math.Exp(mean), name+"-%-kept")
	b.ReportMetric(100*math.Exp(mean-margin), name+"-%-low")
	b.ReportMetric(100*math.Exp(mean+margin), name+"-%-high")
}

type loadedCluster struct {
	b   *testing.B
	all *processes
	run *client.Run
	// configs are the agents' settings as the adapter wrote them, by the process of each node's database.
	configs  map[*process]string
	stopped  bool
	tearDown func()
}

func startUnderLoad(b *testing.B, suite []string) *loadedCluster {
	s := must.Get(server.New(server.Config{Data: b.TempDir()}))
	listener := httptest.NewServer(s)
	workload := "set"
	if suite[1] == "zookeeper" || suite[1] == "etcd" {
		workload = "register" // a set would fill its heap within minutes, and one collection would then outlast a span
	}
	ctx, cancel := context.WithCancel(b.Context())
	cmd := exec.CommandContext(ctx, suite[0], slices.Concat(suite[1:],
		strings.Fields("-w "+workload+" --faults none --rate 1000000 --concurrency 8n --time-limit 3600"))...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Dir, cmd.Env = b.TempDir(), append(os.Environ(), "QNEMESIS_URL="+listener.URL, "QNEMESIS_BIN="+testneed.Qnemesis(b), "JVM_OPTS=")
	tearDown := sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // it was cancelled
		listener.Close()
		_ = s.Close() // its data is thrown away
	})
	b.Cleanup(tearDown)
	must.Do(cmd.Start())
	c := &loadedCluster{b: b, all: watch(cmd), configs: map[*process]string{}, tearDown: tearDown}
	// The adapter deletes each file once its agent has started.
	for nodes, began := map[string]bool{}, time.Now(); len(nodes) < 3; time.Sleep(5 * time.Millisecond) {
		if c.all.refresh(); time.Since(began) > 10*time.Minute {
			b.Fatal("the agents didn't start")
		}
		for _, p := range c.all.databases() {
			if config := p.read("root" + agentFolder + "agent.edn"); strings.HasSuffix(config, "}") && !nodes[p.read("root/etc/hostname")] {
				c.configs[p], nodes[p.read("root/etc/hostname")] = config, true
			}
		}
	}
	connection := client.New(listener.URL, "")
	c.run = connection.Run(must.Get(connection.Runs(b.Context()))[0].Run)
	return c
}

// switchAgents returns once the change has had its effect.
func (c *loadedCluster) switchAgents(on bool) {
	if on != c.stopped {
		return
	}
	c.stopped = !on
	for p, config := range c.configs {
		args := []string{"stop"}
		if on {
			args = []string{"--detach", "--config", "-"}
		}
		cmd := exec.CommandContext(c.b.Context(), "nsenter", slices.Concat(
			[]string{"--all", "--root", "--target", strconv.Itoa(p.PID), agentFolder + "qnemesis", "agent"}, args, []string{"--pid-file", agentFolder + "agent.pid"})...)
		cmd.Stdin = strings.NewReader(config)
		if output, err := cmd.CombinedOutput(); err != nil {
			c.b.Fatalf("%v: %s", err, output)
		}
	}
	if c.settle(); on {
		time.Sleep(sizingUp - settling)
	}
}

// settle waits until the agents have read the database's symbols, which takes each a second of CPU or more as it starts.
func (c *loadedCluster) settle() {
	const atRest = 0.1 // cores
	used := func() (seconds float64) {
		c.all.refresh()
		for _, p := range c.all.agents() {
			stat, _ := p.Stat() // it may have ended
			seconds += stat.CPUTime()
		}
		return seconds
	}
	for before, began := used(), time.Now(); ; {
		time.Sleep(settling)
		after := used()
		if after-before < atRest*settling.Seconds() {
			return
		}
		if before = after; time.Since(began) > time.Minute {
			c.b.Fatal("the agents never came to rest")
		}
	}
}

// rate is of the ops that succeed, a second.
func (c *loadedCluster) rate(span time.Duration) float64 {
	before := must.Get(c.run.Document(c.b.Context()))
	time.Sleep(span)
	after := must.Get(c.run.Document(c.b.Context()))
	return float64(after.ByType.OK-before.ByType.OK) / (after.Duration - before.Duration).Seconds()
}
