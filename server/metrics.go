package server

import (
	"cmp"
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	registry                 *prometheus.Registry
	requests                 *prometheus.HistogramVec
	ops, events, checkpoints prometheus.Counter
}

func newMetrics(openRuns func() int) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "qnemesis_open_runs", Help: "Runs that have started and not finished."},
		func() float64 { return float64(openRuns()) })
	return &metrics{
		registry: registry,
		requests: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "qnemesis_request_seconds", Help: "Time taken to answer a request.",
			Buckets: []float64{0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5},
		}, []string{"route", "code"}),
		ops:         counter("qnemesis_ops_received_total", "History ops acknowledged, repeats included."),
		events:      counter("qnemesis_events_received_total", "Node events acknowledged, repeats included."),
		checkpoints: counter("qnemesis_checkpoints_total", "Checkpoints taken."),
	}
}

func (m *metrics) count(in *input) {
	m.ops.Add(float64(len(in.ops)))
	m.events.Add(float64(len(in.events.Events)))
}

func (m *metrics) measure(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.requests, next, promhttp.WithLabelFromCtx("route", func(ctx context.Context) string {
		return cmp.Or(chi.RouteContext(ctx).RoutePattern(), "none")
	}))
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
