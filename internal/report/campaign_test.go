package report_test

import (
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/novelty"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

var nightStart = time.Date(2026, 3, 1, 20, 0, 0, 0, time.UTC)

// storeNight stores ten runs of an hour. The second and eighth lose writes, the fifth is inconclusive, the last dies, and only the first two meet new states.
func storeNight(db *store.Store) {
	for i := range 10 {
		id, started := fmt.Sprint("night-", i), nightStart.Add(time.Duration(i)*time.Hour)
		setup := nemesis.Setup{Name: "night"}
		document := nemesis.Document{
			Run: id, Verdict: "pass", Duration: time.Hour, Faults: 10, Nodes: []string{}, Agents: []nemesis.Agent{}, Findings: []nemesis.Finding{}, Warnings: []string{},
			Name: setup.Name, Strategy: nemesis.Adaptive,
		}
		switch i {
		case 0:
			document.NewStates = 90
		case 1, 7:
			document.Verdict, document.NewStates = "fail", 10*(7-i)/6
			document.Findings = []nemesis.Finding{{ID: id + ".1", Kind: "checker", Signature: "lost", Summary: "writes were lost", Time: 5 * time.Minute, Count: i}}
		case 4:
			document.Verdict = "inconclusive"
		case 9:
			document.Verdict = "running"
		}
		must.Do(db.Save(store.Update{Run: id, At: started, Setup: &setup},
			store.Update{Run: id, At: started.Add(time.Hour), Document: &document, Finished: document.Verdict != "running"}))
	}
}

func TestTotalsAreOfTheWholeCampaign(t *testing.T) {
	s := newSite(t, "")
	storeNight(s.db)
	lastPage := func() report.Campaign {
		return must.Get(report.LiveOverview(s.db, must.Get(s.db.RunsBefore(100, 2))))[0]
	}
	c := lastPage()
	got := fmt.Sprint(len(c.Runs), c.Totals.Runs, c.Totals.Results, c.Totals.Duration, c.Totals.Faults, c.Totals.NewStates)
	if want := "2 10 map[fail:2 inconclusive:1 pass:6 silent:1] 10h0m0s 100 100"; got != want || *c.Totals.Novelty != (novelty.Trend{First: 100}) {
		t.Errorf("the totals are %s, want %s; the novelty is %+v", got, want, c.Totals.Novelty)
	}
	if g := c.Findings[0]; len(c.Findings) != 1 || g.Count != 8 || g.Runs != 2 || g.First.ID != "night-1.1" ||
		!g.First.Date.Equal(nightStart.Add(65*time.Minute)) || !g.Last.Date.Equal(nightStart.Add(425*time.Minute)) {
		t.Errorf("the findings are %+v", c.Findings)
	}

	// Now the finding is first seen late, which is news although no state is.
	for _, id := range []string{"night-1", "night-8"} {
		must.Do(s.db.Delete(t.Context(), must.Get(s.db.Run(id))))
	}
	if c := lastPage(); c.Totals.Runs != 8 || c.Findings[0].First.ID != "night-7.1" || !c.Totals.Novelty.Continuing {
		t.Errorf("after two runs were deleted: %+v", c)
	}
	if one := must.Get(report.Overview(s.db, must.Get(s.db.RunsBefore(100, 1))))[0]; one.Totals.Runs != 1 || len(one.Findings) != 0 {
		t.Errorf("the report of one run has %+v", one)
	}
}

func TestTheFirstPageSaysHowACampaignWent(t *testing.T) {
	b, s := newTab(t), newSite(t, "")
	storeNight(s.db)
	b.inZone("Asia/Tokyo")
	for _, page := range []string{s.URL + "/", s.reportURL(t, "night")} {
		b.do(chromedp.Navigate(page))
		b.awaitText("Distinct findings1seen 8 times", "Tested for10 h", "Runs lost21 inconclusive, 1 silent", "has dried up",
			"writes were lost82"+"2026-03-02 06:05:00 GMT+9"+"2026-03-02 12:05:00 GMT+9", "last heard from 2026-03-02 15:00:00 GMT+9")
		b.value(`location.hash = "run=night-9"`)
		b.awaitText("The test was last heard from at 2026-03-02 15:00:00 GMT+9. It has died")
		if got := b.value(`document.querySelector(".verdict").textContent + document.title`); strings.Contains(got, "running") {
			t.Errorf("a dead run shows as %q", got)
		}
	}
}

func TestAgentsDoNotSpeakForTheirTest(t *testing.T) {
	s := newSite(t, "")
	script := s.start(t, "bank", "").play()
	heard := func() time.Time {
		s.get("/v1/runs/"+script.run.ID+"/live", "")
		time.Sleep(2 * time.Millisecond)
		return must.Get(s.db.Run(script.run.ID)).Updated
	}
	before := heard()
	if script.gossip(false); !heard().Equal(before) {
		t.Error("events from agents count as word from the test")
	}
	must.Do(script.run.AddOps(t.Context(), nemesis.Unnumbered, []edn.Op{{Type: edn.Invoke, F: "read", Time: script.now}}))
	if !heard().After(before) {
		t.Error("ops don't count as word from the test")
	}
}

// hangingWriter holds a proxy's replies back while hung is locked. The connections stay open, as a stopped server's do.
type hangingWriter struct {
	net.Conn
	hung *sync.RWMutex
}

func (w hangingWriter) Write(data []byte) (int, error) {
	w.hung.RLock()
	defer w.hung.RUnlock()
	return w.Conn.Write(data)
}

type hangingListener struct {
	net.Listener
	hung *sync.RWMutex
}

func (l hangingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return hangingWriter{conn, l.hung}, err
}

func TestAPageSaysWhenItsServerHasHung(t *testing.T) {
	s := newSite(t, "")
	var hung sync.RWMutex
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(must.Get(url.Parse(s.URL))))
	proxy.Listener = hangingListener{proxy.Listener, &hung}
	proxy.Start()
	t.Cleanup(proxy.Close)
	b, script := newTab(t), s.start(t, "bank", "")
	const state = `document.getElementById("status").textContent + " " + document.querySelector(".verdict")?.textContent`
	for _, place := range []string{"view=campaigns", "run=" + script.run.ID} {
		script.play()
		b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(proxy.URL+"/#"+place))
		b.await(state + ` === "live running"`)
		func() {
			hung.Lock()
			defer hung.Unlock()
			b.await(`/^no answer from the server since \d{4}-.* unknown$/.test(` + state + ")")
		}()
		script.play()
		b.await(state + ` === "live running"`)
	}
}
