package agentbench_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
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
	calibration, settling, span = 45 * time.Second, time.Second, 5 * time.Second
	// An agent watches every packet, at its full pace, until it has seen how busy its node and the machine are.
	sizingUp    = 4500 * time.Millisecond
	agentFolder = "/opt/qnemesis/"
)

// BenchmarkThroughput lets a suite's clients go as fast as they can, and stops and starts the adapter's agents in turn.
//
//	go test ./jepsen-tests/agentbench -bench Throughput -benchtime 1x -timeout 0
func BenchmarkThroughput(b *testing.B) {
	eachSystem(b, func(b *testing.B, suite []string) {
		c := startUnderLoad(b, suite)
		time.Sleep(calibration)
		var with, without, ratios []float64
		var memory float64
		for order := rand.New(rand.NewPCG(1, 1)); len(ratios) < *rounds; {
			// A fixed order can fall into step with the database's own rhythm, such as its garbage collector's.
			first := order.IntN(2) == 0
			for _, on := range []bool{first, !first} {
				c.switchAgents(on)
				if rate := c.rate(); on {
					c.all.refresh()
					with, memory = append(with, rate), max(memory, c.all.peakMegabytes())
				} else {
					without = append(without, rate)
				}
			}
			ratios = append(ratios, math.Log(with[len(ratios)]/without[len(ratios)]))
		}
		b.Logf("with agents %.0f, and without %.0f", with, without)
		mean, deviation := stat.MeanStdDev(ratios, nil)
		margin := distuv.StudentsT{Sigma: 1, Nu: float64(*rounds - 1)}.Quantile(0.975) * stat.StdErr(deviation, float64(*rounds))
		b.ReportMetric(stat.Mean(without, nil), "ops/s-without")
		b.ReportMetric(100*math.Exp(mean), "%-kept")
		b.ReportMetric(100*math.Exp(mean-margin), "%-low")
		b.ReportMetric(100*math.Exp(mean+margin), "%-high")
		b.ReportMetric(memory, "peak-MB")
	})
}

type loadedCluster struct {
	b   *testing.B
	all *processes
	run *client.Run
	// configs are the agents' settings as the adapter wrote them, by the process of each node's database.
	configs map[*process]string
	stopped bool
}

func startUnderLoad(b *testing.B, suite []string) *loadedCluster {
	s := must.Get(server.New(server.Config{Data: b.TempDir()}))
	listener := httptest.NewServer(s)
	workload := "set"
	if suite[1] == "zookeeper" || suite[1] == "etcd" {
		workload = "register" // a set would fill its heap within minutes, and one collection would then outlast a span
	}
	cmd := exec.CommandContext(b.Context(), suite[0], slices.Concat(suite[1:],
		strings.Fields("-w "+workload+" --faults none --rate 1000000 --concurrency 8n --time-limit 3600"))...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Dir, cmd.Env = b.TempDir(), append(os.Environ(), "QNEMESIS_URL="+listener.URL, "QNEMESIS_BIN="+testneed.Qnemesis(b), "JVM_OPTS=")
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Wait() // it was cancelled
		listener.Close()
		_ = s.Close() // its data is thrown away
	})
	c := &loadedCluster{b: b, all: watch(cmd), configs: map[*process]string{}}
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
func (c *loadedCluster) rate() float64 {
	before := must.Get(c.run.Document(c.b.Context()))
	time.Sleep(span)
	after := must.Get(c.run.Document(c.b.Context()))
	return float64(after.ByType.OK-before.ByType.OK) / (after.Duration - before.Duration).Seconds()
}
