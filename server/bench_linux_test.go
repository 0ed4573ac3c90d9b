package server_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/api"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

// serveBinary starts the real binary, with a client of it.
func serveBinary(b *testing.B) (*process, *client.Client) {
	b.Setenv(api.TokenVariable, "")
	p := binary(testneed.Qnemesis(b)).serve(b, b.TempDir())
	b.Cleanup(func() { _ = p.Wait() }) // the benchmark's context kills it
	return p, client.New(p.address, "")
}

// benchmarkBatches posts batches to a run's route, and asks for a decision
// after each. The baseline posts the same to a server that throws them away.
// The times include the client's share.
func benchmarkBatches(b *testing.B, route, head, tail string, item func(text []byte, i int, at time.Duration) []byte) {
	const perBatch, gap = 1000, 50 * time.Microsecond
	send := func(b *testing.B, url string) {
		var body []byte
		for batch := 0; b.Loop(); batch++ {
			through := time.Duration(batch+1) * perBatch * gap
			body = append(body[:0], strings.ReplaceAll(head, "THROUGH", fmt.Sprint(int64(through)))...)
			for i := batch * perBatch; i < (batch+1)*perBatch; i++ {
				body = item(body, i, time.Duration(i)*gap)
			}
			post(b, fmt.Sprint(url, "/", route, "?batch=", batch), append(body, tail...))
			post(b, url+"/next", fmt.Appendf(nil, "{:time %d}", through))
		}
		b.ReportMetric(float64(b.N*perBatch)/b.Elapsed().Seconds(), route+"/s")
	}
	b.Run("server", func(b *testing.B) {
		p, c := serveBinary(b)
		setup := setupNamed("register")
		// These batches carry out no faults, which a strategy that chooses would wait for.
		setup.Strategy = nemesis.Jepsen
		send(b, p.address+"/v1/runs/"+must.Get(c.Start(b.Context(), setup)).ID)
	})
	b.Run("discard", func(b *testing.B) {
		s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must.Get(io.Copy(io.Discard, r.Body)) }))
		defer s.Close()
		send(b, s.URL)
	})
}

func post(b *testing.B, url string, body []byte) {
	response, err := http.Post(url, "application/edn", bytes.NewReader(body))
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	if reply := must.Get(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK {
		b.Fatalf("%s", reply)
	}
}

// appendInt is cheaper than fmt, which would cost more than the server.
func appendInt(text []byte, before string, n int) []byte {
	return strconv.AppendInt(append(text, before...), int64(n), 10)
}

func BenchmarkOps(b *testing.B) {
	benchmarkBatches(b, "ops", "", "", func(text []byte, i int, at time.Duration) []byte {
		text = appendInt(appendInt(appendInt(text, "{:index ", i), ", :time ", int(at)), ", :process ", i/2%10)
		return append(text, [...]string{", :type :invoke, :f :cas, :value [7 [1 2]]}\n", ", :type :ok, :f :cas, :value [7 [1 2]]}\n"}[i%2]...)
	})
}

func BenchmarkEvents(b *testing.B) {
	benchmarkBatches(b, "events", `{:node "n1" :through THROUGH :events [`, "]}", func(text []byte, i int, at time.Duration) []byte {
		return append(appendInt(appendInt(appendInt(text, "{:time ", int(at)), ` :kind "kind-`, i%150), `" :send `, i+1), '}')
	})
}

// BenchmarkNext polls as a test does, beside /healthz, which journals nothing.
func BenchmarkNext(b *testing.B) {
	_, s := serveBinary(b)
	run := must.Get(s.Start(b.Context(), setupNamed("register")))
	var now time.Duration
	measure := func(name string, request func() error) {
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				must.Do(request())
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
		})
	}
	measure("next", func() error {
		now += 10 * time.Millisecond
		_, err := run.Next(b.Context(), nemesis.Request{Time: now})
		return err
	})
	measure("healthz", func() error { return s.Health(b.Context()) })
}
