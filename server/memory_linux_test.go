package server_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/target"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

var hours = flag.Int("hours", 1, "how many simulated hours BenchmarkMemory runs for")

// BenchmarkMemory runs the simulated cluster against the real binary, and reads
// the server's resident memory every simulated hour. The baseline is the same
// process before the run. It then fills the campaign with states, and runs again.
func BenchmarkMemory(b *testing.B) {
	for b.Loop() {
		p, c := serveBinary(b)
		b.ReportMetric(p.megabytes("VmRSS"), "idle-MB")
		config := sim.Config{Options: target.Options{Strategy: nemesis.Adaptive, Seed: 1, Duration: time.Duration(*hours) * time.Hour}}
		p.simulate(b, c, config)
		b.ReportMetric(p.megabytes("VmHWM"), "peak-MB")
		p.fillWithStates(b, c, config.Setup())
		p.simulate(b, c, config)
		b.ReportMetric(p.megabytes("VmHWM"), "full-peak-MB")
	}
}

func (p *process) simulate(b *testing.B, c *client.Client, config sim.Config) {
	run := must.Get(c.Start(b.Context(), config.Setup()))
	chooser := &gatherer{Chooser: target.Remote(b.Context(), run), b: b, url: p.address + "/v1/runs/" + run.ID, hourly: func() {
		doc := must.Get(run.Document(b.Context()))
		// A benchmark's own log is cut after ten lines.
		fmt.Printf("%4.0f h %5.0f MB %7d states %9d ops %9d events\n", doc.Duration.Hours(), p.megabytes("VmRSS"), doc.States, doc.Ops, doc.Events)
	}}
	result := must.Get(sim.Run(b.Context(), config, chooser))
	must.Do(chooser.flush())
	chooser.hourly()
	must.Get(run.Finish(b.Context(), result.Verdict()))
}

// fillWithStates sends windows of random events, until the server warns that the campaign is full.
func (p *process) fillWithStates(b *testing.B, c *client.Client, setup nemesis.Setup) {
	const windowsPerBatch = 200
	run, chance := must.Get(c.Start(b.Context(), setup)), rand.New(rand.NewPCG(1, 2))
	var now time.Duration
	for !strings.Contains(fmt.Sprint(must.Get(run.Document(b.Context())).Warnings), "states, which is the limit") {
		batch := randomWindows(chance, setup.Nodes[0], now, windowsPerBatch)
		now = batch.Through
		post(b, p.address+"/v1/runs/"+run.ID+"/events", must.Get(edn.EDN.Marshal(batch)))
		must.Get(run.Next(b.Context(), nemesis.Request{Time: now}))
	}
	doc := must.Get(run.Finish(b.Context(), valid))
	fmt.Printf("filled with %d more states\n", doc.NewStates)
}

func randomWindows(chance *rand.Rand, node string, from time.Duration, windows int) nemesis.Events {
	const eventsPerWindow, kinds = 12, 150
	batch := nemesis.Events{Node: node, Through: from}
	for range windows * eventsPerWindow {
		batch.Through += nemesis.WindowLength / eventsPerWindow
		batch.Events = append(batch.Events, nemesis.Event{Time: batch.Through, Kind: fmt.Sprint("filler-", chance.IntN(kinds))})
	}
	return batch
}

func (p *process) megabytes(field string) float64 {
	status := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))
	kibibytes := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]
	return must.Get(strconv.ParseFloat(string(kibibytes), 64)) * 1024 / 1e6
}

// gatherer calls the server once in two simulated seconds, with all the ops
// and events since. Left alone, the cluster would make six times the requests.
type gatherer struct {
	target.Chooser
	b      *testing.B
	url    string
	hourly func()

	ops      []edn.Op
	nodes    []nodeEvents
	due      time.Duration
	hour     time.Duration
	triggers []nemesis.Trigger
}

type nodeEvents struct {
	node    string
	through time.Duration
	text    []byte
}

func (g *gatherer) AddOps(_ int64, ops []edn.Op) error {
	g.ops = append(g.ops, ops...)
	return nil
}

func (g *gatherer) AddEvents(_ int64, batch nemesis.Events) error {
	i := 0
	for i < len(g.nodes) && g.nodes[i].node != batch.Node {
		i++
	}
	if i == len(g.nodes) {
		g.nodes = append(g.nodes, nodeEvents{node: batch.Node})
	}
	held := &g.nodes[i]
	held.through = batch.Through
	held.text = appendEvents(held.text, batch.Events)
	return nil
}

// appendEvents is far quicker than Marshal, which leaves the processor to the server.
func appendEvents(text []byte, events []nemesis.Event) []byte {
	for _, e := range events {
		text = strconv.AppendQuote(append(appendInt(text, "{:time ", int(e.Time)), " :kind "...), e.Kind)
		if e.Send != 0 {
			text = strconv.AppendUint(append(text, " :send "...), uint64(e.Send), 10)
		}
		if e.Recv != 0 {
			text = strconv.AppendUint(append(text, " :recv "...), uint64(e.Recv), 10)
		}
		text = append(text, '}')
	}
	return text
}

func (g *gatherer) flush() error {
	for i, held := range g.nodes {
		post(g.b, g.url+"/events", fmt.Appendf(nil, "{:node %q :through %d :events [%s]}", held.node, held.through, held.text))
		g.nodes[i].text = held.text[:0]
	}
	err := g.Chooser.AddOps(nemesis.Unnumbered, g.ops)
	g.ops = g.ops[:0]
	return err
}

func (g *gatherer) Next(request nemesis.Request) (nemesis.Decision, error) {
	if request.Time < g.due {
		return nemesis.Decision{WaitUntil: g.due, Triggers: g.triggers}, nil
	}
	if hour := request.Time.Truncate(time.Hour); hour > g.hour {
		g.hour = hour
		g.hourly()
	}
	must.Do(g.flush())
	decision, err := g.Chooser.Next(request)
	g.due, g.triggers = request.Time+2*time.Second, decision.Triggers
	return decision, err
}

func (g *gatherer) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	g.due = 0
	return g.Chooser.Fire(firing)
}
