package report_test

import (
	"bytes"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"qnemesis/internal/must"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
	"qnemesis/internal/target"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

var dayData = flag.String("day", "", "a data folder for BenchmarkDay to keep its run in, and to reuse")

// storing is a run of the engine that saves its records as a server would.
type storing struct {
	*nemesis.Run
	db    *store.Store
	id    string
	saved time.Duration
}

func (s *storing) Next(request nemesis.Request) (nemesis.Decision, error) {
	if request.Time-s.saved > 10*time.Minute {
		s.saved = request.Time
		if err := s.save(); err != nil {
			return nemesis.Decision{}, err
		}
	}
	return s.Run.Next(request)
}

func (s *storing) save() error {
	document := s.Document()
	return s.db.Save(store.Update{Run: s.id, Document: &document, Records: s.Drain(), Finished: document.Finished})
}

func simulateDay(b *testing.B, db *store.Store) {
	config := sim.Config{Options: target.Options{Strategy: nemesis.Adaptive, Seed: 1, Duration: 24 * time.Hour}}
	setup, run := config.Setup(), storing{db: db, id: store.NewRunID()}
	run.Run = must.Get(must.Get(nemesis.NewCampaign(setup.Strategy)).Start(run.id, setup))
	must.Do(db.Save(store.Update{Run: run.id, Setup: &setup}))
	must.Do(run.Finish(must.Get(sim.Run(b.Context(), config, &run)).Verdict()))
	must.Do(run.save())
}

// BenchmarkDay writes and opens the report of 24 hours of the simulated
// cluster. The browser's times are the CPU time of its main thread.
func BenchmarkDay(b *testing.B) {
	data := *dayData
	if data == "" {
		data = b.TempDir()
	}
	db := must.Get(store.Open(data))
	defer db.Close()
	if len(must.Get(db.Runs())) == 0 {
		simulateDay(b, db)
	}
	subject := must.Get(report.Find(db, ""))
	var file bytes.Buffer
	for b.Loop() {
		file.Reset()
		must.Do(report.Write(&file, db, subject))
	}
	document := must.Get(db.Document(subject.Name))
	b.ReportMetric(document.Duration.Hours(), "hours")
	b.ReportMetric(float64(document.Steps), "steps")
	b.ReportMetric(float64(file.Len())/1e6, "MB")

	page := newTab(b)
	must.Get(chromedp.Call(page.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"}))
	page.do(chromedp.Navigate(site{db: db}.reportURL(b, "")))
	page.awaitText("Showing")
	opened := page.busy()
	b.ReportMetric(opened, "open-ms")
	b.ReportMetric(float64(page.count("*")), "elements")
	page.do(chromedp.Focus(".chart"))
	const presses = 10
	for range presses {
		page.do(chromedp.KeyEvent("0"))
	}
	b.ReportMetric((page.busy()-opened)/presses, "redraw-ms")
}

// BenchmarkFirstPage asks for the overview of a campaign of 20,000 runs, each a copy of a simulated one.
// One in ten has a finding.
func BenchmarkFirstPage(b *testing.B) {
	const runs = 20_000
	s := newSite(b, "")
	config := sim.Config{Options: target.Options{Strategy: nemesis.Adaptive, Seed: 1, Duration: time.Minute}}
	setup := config.Setup()
	run := must.Get(must.Get(nemesis.NewCampaign(setup.Strategy)).Start("model", setup))
	must.Do(run.Finish(must.Get(sim.Run(b.Context(), config, run)).Verdict()))
	document := run.Document()
	must.Do(s.db.Save(store.Update{Run: "model", Setup: &setup, Document: &document, Finished: true}))
	must.Get(s.tables.Exec(`WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < ?)
		INSERT INTO runs SELECT n, name, strategy, started + n, updated + n, FALSE, served, setup_edn,
			json_set(document_json, '$.run', n || '', '$.findings', json(iif(n % 10, '[]',
				json_array(json_object('id', n || '.1', 'signature', 'sort ' || (n % 200), 'summary', 'key 7 is not linearizable', 'count', 1))))),
			'{}' FROM runs, copies;
		UPDATE runs SET finished = TRUE`, runs))
	began := time.Now()
	_, reply := s.get("/v1/overview?limit=200", "")
	first := time.Since(began)
	if !strings.Contains(reply, `"totals":{"runs":20000,`) || strings.Contains(reply, store.Damaged) {
		b.Fatalf("the overview ends %s", reply[max(0, len(reply)-500):])
	}
	for b.Loop() {
		s.get("/v1/overview?limit=200", "")
	}
	b.ReportMetric(float64(first.Milliseconds()), "first-ms")
	b.ReportMetric(float64(len(reply))/1e3, "kB")
}

// busy returns the milliseconds that the page has worked, up to its next frame.
func (b *tab) busy() float64 {
	must.Get(chromedp.Run(b.ctx, chromedp.Evaluate[float64]("new Promise(requestAnimationFrame)", chromedp.EvalAwaitPromise)))
	metrics := must.Get(chromedp.Call(b.ctx, performance.GetMetrics, cdp.Empty{})).Metrics
	i := slices.IndexFunc(metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })
	return metrics[i].Value * 1000
}
