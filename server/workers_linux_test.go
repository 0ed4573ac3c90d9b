package server_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

var (
	workers    = flag.Int("workers", 200, "how many clusters BenchmarkWorkers runs at once")
	workFor    = flag.Duration("work-for", 70*time.Second, "how long each of them runs")
	nodesApart = flag.Bool("nodes-apart", false, "each node's events take a request of their own, as real agents' do")
)

// BenchmarkWorkers runs many simulated clusters in one campaign of the real binary, in real time, each
// with a connection of its own. A worker that waits sends nothing, which would flatter a server that stalls,
// so it also reports how late each decision came: its wait, and that for the batches before it. The
// baseline is /healthz, asked for meanwhile.
func BenchmarkWorkers(b *testing.B) {
	const startsSpreadOver, patience = 10 * time.Second, 25 * time.Second
	// The clusters' own collections would count as the server's delay.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	for b.Loop() {
		p, c := serveBinary(b)
		ctx, cancel := context.WithTimeout(b.Context(), startsSpreadOver+*workFor+patience)
		began, all := time.Now(), make([]realTime, *workers)
		var group sync.WaitGroup
		for i := range all {
			group.Go(func() {
				time.Sleep(startsSpreadOver * time.Duration(i) / time.Duration(len(all)))
				all[i].connection = dial(b, p)
				must.Do(all[i].work(ctx, c, simulated(i, *workFor)))
			})
		}
		var health, took, late []time.Duration
		for probe := dial(b, p); time.Since(began) < startsSpreadOver+*workFor; time.Sleep(10 * time.Millisecond) {
			asked := time.Now()
			must.Get(probe.ask("GET /healthz", nil))
			health = append(health, time.Since(asked))
		}
		group.Wait()
		// A run goes on for a while after its time is up, to heal.
		seconds := (time.Since(began) - startsSpreadOver).Seconds()
		if ctx.Err() != nil {
			b.Log("the workers fell behind real time, and were stopped")
		}
		cancel()
		var requests int
		for _, worker := range all {
			took, late, requests = append(took, worker.took...), append(late, worker.late...), requests+worker.requests
		}
		reportSpread(b, "next", took)
		reportSpread(b, "late", late)
		reportSpread(b, "healthz", health)
		b.ReportMetric(float64(len(took)), "nexts")
		b.ReportMetric(float64(requests)/seconds, "requests/s")
		b.ReportMetric(p.cpu().Seconds()/seconds, "server-cores")
		b.ReportMetric(p.megabytes("VmHWM"), "peak-MB")
	}
}

func reportSpread(b *testing.B, name string, times []time.Duration) {
	slices.Sort(times)
	for label, percent := range map[string]int{"p50": 50, "p99": 99, "max": 100} {
		b.ReportMetric(milliseconds(times[(len(times)-1)*percent/100]), name+"-"+label+"-ms")
	}
}

// connection speaks HTTP with less work than http.Client, which leaves the processor to the server.
type connection struct {
	net.Conn
	replies *bufio.Reader
}

func dial(b *testing.B, p *process) connection {
	conn := must.Get(net.Dial("tcp", strings.TrimPrefix(p.address, "http://")))
	b.Cleanup(func() { must.Do(conn.Close()) })
	return connection{conn, bufio.NewReader(conn)}
}

func (c connection) ask(request string, body []byte) ([]byte, error) {
	if _, err := fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", request, len(body), body); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", request, reply)
	}
	return reply, err
}

// realTime holds each of a simulated cluster's requests back until its time has come.
type realTime struct {
	connection
	run        *client.Run
	began      time.Time
	body       []byte
	requests   int
	took, late []time.Duration
}

func (r *realTime) work(ctx context.Context, c *client.Client, config sim.Config) (err error) {
	if r.run, err = c.Start(ctx, config.Setup()); err != nil {
		return err
	}
	r.began = time.Now()
	result, err := sim.Run(ctx, config, r)
	if ctx.Err() != nil {
		return nil
	} else if err == nil {
		_, err = r.run.Finish(context.WithoutCancel(ctx), result.Verdict())
	}
	return err
}

func (r *realTime) await(at time.Duration) {
	r.requests++
	time.Sleep(at - time.Since(r.began))
}

func (r *realTime) send(route string, batch int64) error {
	_, err := r.ask(fmt.Sprintf("POST /v1/runs/%s/%s?batch=%d", r.run.ID, route, batch), r.body)
	return err
}

func (r *realTime) AddOps(batch int64, ops []edn.Op) error {
	r.await(ops[len(ops)-1].Time)
	r.body = r.body[:0]
	for _, op := range ops {
		r.body = op.Append(r.body)
	}
	return r.send("ops", batch)
}

func (r *realTime) AddEvents(batch int64, e nemesis.Events) error {
	return r.AddEventsOfNodes(batch, []nemesis.Events{e})
}

func (r *realTime) AddEventsOfNodes(batch int64, nodes []nemesis.Events) error {
	const likeAnAgent = `] :sender "agent" :health {:dropped 0}}` + "\n"
	perRequest := len(nodes)
	if *nodesApart {
		perRequest = 1
	}
	for together := range slices.Chunk(nodes, perRequest) {
		r.await(together[0].Through)
		r.body = r.body[:0]
		for _, e := range together {
			r.body = append(appendEvents(fmt.Appendf(r.body, "{:node %q :through %d :events [", e.Node, e.Through), e.Events), likeAnAgent...)
		}
		if err := r.send("events", batch); err != nil {
			return err
		}
	}
	return nil
}

func (r *realTime) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	r.await(firing.Time)
	return exchange[nemesis.Strike](r, "fired", firing)
}

func (r *realTime) Next(request nemesis.Request) (nemesis.Decision, error) {
	r.await(request.Time)
	asked := time.Now()
	decision, err := exchange[nemesis.Decision](r, "next", request)
	r.took, r.late = append(r.took, time.Since(asked)), append(r.late, time.Since(r.began)-request.Time)
	return decision, err
}

func exchange[Reply, Request any](r *realTime, route string, request Request) (reply Reply, err error) {
	text, err := r.ask("POST /v1/runs/"+r.run.ID+"/"+route, must.Get(edn.EDN.Marshal(request)))
	if err == nil {
		err = edn.EDN.Unmarshal(text, &reply)
	}
	return reply, err
}
