package server_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/target"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

var ageRuns = flag.Int("runs", 2000, "how many runs BenchmarkMonths ages a campaign with")

// cpu is the processor time that the process has used, which a busy machine changes little.
func (p *process) cpu() time.Duration {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	_, afterName, _ := strings.Cut(string(must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid)))), ") ")
	fields := strings.Fields(afterName)
	return time.Duration(must.Get(strconv.Atoi(fields[userField]))+must.Get(strconv.Atoi(fields[systemField]))) * tick
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func simulated(seed int, length time.Duration) sim.Config {
	return sim.Config{Options: target.Options{Strategy: nemesis.Adaptive, Seed: int64(seed), Duration: length}}
}

// BenchmarkMonths ages a campaign of the real binary with tiny runs, each of which meets new states. After a
// tenth of them, and after all, it makes the same simulated runs there and on a new server by turns, and compares their cost.
func BenchmarkMonths(b *testing.B) {
	const parts, samples, length = 10, 100, 10 * time.Second
	for b.Loop() {
		aged, agedClient := serveBinary(b)
		chance, perPart, states := rand.New(rand.NewPCG(1, 2)), max(1, *ageRuns/parts), 0
		for part := 1; part <= parts; part++ {
			before := aged.cpu()
			for range perPart {
				states += tinyRun(b, agedClient, chance).NewStates
			}
			fmt.Printf("%6d runs, %6d states: %5.1f ms of CPU a tiny run, %4.0f MB\n",
				part*perPart, states, milliseconds(aged.cpu()-before)/float64(perPart), aged.megabytes("VmRSS"))
			if part != 1 && part != parts {
				continue
			}
			fresh, freshClient := serveBinary(b)
			agedBefore, freshBefore := aged.cpu(), fresh.cpu()
			for i := range samples {
				aged.runOnce(b, agedClient, simulated(part*samples+i, length))
				fresh.runOnce(b, freshClient, simulated(part*samples+i, length))
			}
			b.ReportMetric(milliseconds(aged.cpu()-agedBefore)/samples, fmt.Sprint("CPU-ms/run-after-", part*perPart))
			b.ReportMetric(milliseconds(fresh.cpu()-freshBefore)/samples, fmt.Sprint("new-CPU-ms/run-beside-", part*perPart))
		}
	}
}

func tinyRun(b *testing.B, c *client.Client, chance *rand.Rand) nemesis.Document {
	const windows = 6
	setup := simulated(0, 0).Setup()
	run := must.Get(c.Start(b.Context(), setup))
	must.Do(run.AddEvents(b.Context(), 0, randomWindows(chance, setup.Nodes[0], 0, windows)))
	return must.Get(run.Finish(b.Context(), valid))
}

// runOnce ends by fetching the report, as the adapter does.
func (p *process) runOnce(b *testing.B, c *client.Client, config sim.Config) {
	run := must.Get(c.Start(b.Context(), config.Setup()))
	chooser := &gatherer{Chooser: target.Remote(b.Context(), run), b: b, url: p.address + "/v1/runs/" + run.ID, hourly: func() {}}
	result := must.Get(sim.Run(b.Context(), config, chooser))
	must.Do(chooser.flush())
	must.Get(run.Finish(b.Context(), result.Verdict()))
	report, err := http.Get(chooser.url + "/report")
	must.Do(err)
	defer report.Body.Close()
	if must.Get(io.Copy(io.Discard, report.Body)); report.StatusCode != http.StatusOK {
		b.Fatalf("the report of %s: %s", run.ID, report.Status)
	}
}
