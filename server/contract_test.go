package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"qnemesis/internal/contract"
	"qnemesis/internal/must"
)

func newForContract(t *testing.T) *Server {
	s := must.Get(New(Config{Data: t.TempDir()}))
	t.Cleanup(func() { must.Do(s.Close()) })
	return s
}

func TestContractOfRoutes(t *testing.T) {
	var routes []string
	must.Do(chi.Walk(newForContract(t).routes.(chi.Routes), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routes = append(routes, method+" "+pattern)
		return nil
	}))
	contract.KeepLines(t, "routes.txt", routes)
}

func TestContractOfMetrics(t *testing.T) {
	s := newForContract(t)
	// A metric with labels shows only once it has been used.
	s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, healthPath, nil))
	var metrics []string
	for _, family := range must.Get(s.metrics.registry.Gather()) {
		name := family.GetName()
		// Go's and the process's vary with the system, so one stands for each.
		if !strings.HasPrefix(name, "qnemesis_") && name != "go_goroutines" && name != "process_cpu_seconds_total" {
			continue
		}
		metrics = append(metrics, name+": "+strings.ToLower(family.GetType().String()))
		for _, label := range family.GetMetric()[0].GetLabel() {
			metrics = append(metrics, name+"{"+label.GetName()+"}")
		}
	}
	contract.KeepLines(t, "metrics.txt", metrics)
}
