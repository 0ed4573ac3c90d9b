package report_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

func TestReportByKeyboard(t *testing.T) {
	b, s := newTab(t), newSite(t, "")
	document := s.start(t, "bank", "").play().play().fail("a stale read")
	url := s.reportURL(t, "")
	b.do(chromedp.Navigate(url))
	b.awaitText("seed 4611686018427387905", "store/latest", "Warning: beware", "the test's own generator", "dropped 1 event", "lost the log", "Showing 0:00 to 0:20")
	if got := b.value(`document.querySelector(".verdict").textContent`); got != "fail" {
		t.Errorf("the result is %q", got)
	}
	// Only n2 was killed: twice, each time for 3 s of the 20.
	const killShares = `[...document.querySelectorAll(".chart .hue0")].map((path) => path.getAttribute("d").match(/h[\d.]+/g)
		.map((h) => Math.round(100 * h.slice(1) / document.querySelector(".chart .lane").getBBox().width))).join(";")`
	if got := b.value(killShares); got != "15,15" {
		t.Errorf("the kills cover %s per cent of the lanes", got)
	}

	b.press("Timeline", "+")
	b.awaitText("Showing 0:05 to 0:15", "1 to 4 of 4")
	b.press("Timeline", kb.ArrowRight+kb.ArrowRight+kb.ArrowRight)
	b.awaitText("Showing 0:10 to 0:20", "1 to 3 of 3")
	b.press("Whole run", kb.Enter)
	b.awaitText("Showing 0:00 to 0:20", "1 to 6 of 6")

	b.press("a stale read", kb.Enter)
	b.awaitText("read 1 after 2", "Faults leading up to it", "qnemesis shrink "+document.Findings[0].ID)
	checkDiagram(b)
	checkDownload(b, s, document.Findings[0].ID)
	b.expectRequestsOnly(url, "blob:")
}

// checkDiagram expects the rare events and their messages, and heartbeats only on request.
func checkDiagram(b *tab) {
	const labelled = `[...document.querySelectorAll(".lamport .label")].filter((label) => /vote|Leader/.test(label.textContent))
		.map((label) => label.textContent + "@" + label.parentNode.querySelector("title").textContent.slice(-2)).slice(-3).join(" ")`
	if got := b.value(labelled); got != "send.vote@n1 recv.vote@n2 becomeLeader@n2" {
		b.t.Errorf("the last election reads %q", got)
	}
	arrows := b.count(".message")
	if arrows < 2 || arrows > 50 {
		b.t.Errorf("%d arrows are drawn; want the 2 votes, and few of the heartbeats", arrows)
	}
	b.press(b.value(`document.querySelector(".fold[tabindex='0']").textContent`), kb.ArrowUp+kb.Enter)
	if b.count(".message") <= arrows {
		b.t.Error("unfolding showed no more messages")
	}
	b.do(chromedp.Focus("summary"), chromedp.KeyEvent(kb.Enter))
	b.press("send.heartbeat", " ")
	if got := b.count(".message"); got < 400 {
		b.t.Errorf("with heartbeats shown there are %d arrows", got)
	}
}

func checkDownload(b *tab, s site, finding string) {
	folder := b.t.TempDir()
	must.Get(chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}))
	b.do(chromedp.Focus(`[data-key="Save for ShiViz"]`), chromedp.KeyEvent(kb.Enter))
	var want strings.Builder
	must.Do(report.WriteShiViz(&want, s.db, must.Get(report.Find(s.db, finding))))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got, err := os.ReadFile(filepath.Join(folder, finding+".shiviz.log"))
		if string(got) == want.String() {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("the saved log is %.200q (%v)", got, err)
		}
	}
}

func TestIneffectiveFaultsAreMarked(t *testing.T) {
	b, s := newTab(t), newSite(t, "")
	script := s.start(t, "bank", "").play()
	b.do(chromedp.Navigate(s.URL + "/#run=" + script.run.ID))
	b.awaitText("1 to 3 of 3")
	invoked := edn.Op{Type: edn.Info, Process: edn.Nemesis, F: "kill", Value: edn.Keyword("one"), Time: script.now}
	completed := invoked
	completed.Value = edn.Keyword("no-target")
	must.Do(script.run.AddOps(t.Context(), nemesis.Unnumbered, []edn.Op{invoked, completed}))
	b.awaitText("not counting 1 ineffective", "kill ineffective :one → :no-target")

	// The page already has the step that now turns out to have done nothing.
	first := must.Get(s.db.Steps(script.run.ID, 0))[0]
	first.Failed, first.Ineffective = true, true
	must.Do(s.db.Save(store.Update{Run: script.run.ID, Records: nemesis.Records{Revised: []nemesis.Step{first}}}))
	b.awaitText(`kill ineffective ["n2"]`, "1 to 4 of 4")
	if n := b.count(".chart .hue0"); n > 0 {
		t.Errorf("kills that did nothing are drawn in %d lanes", n)
	}
}

func TestTheOverviewComesAPageAtATime(t *testing.T) {
	b, s := newTab(t), newSite(t, "")
	oldest := s.start(t, "oldest", "").run.ID
	for range 200 {
		s.start(t, "bank", "")
	}
	b.do(chromedp.Navigate(s.URL + "/"))
	b.awaitText("the 200 runs on this page")
	b.press("Older runs", kb.Enter)
	b.awaitText("the 1 run on this page", oldest)
	b.press("Latest runs", kb.Enter)
	b.awaitText("the 200 runs on this page")
}

func TestLightAndDark(t *testing.T) {
	b, s := newTab(t), newSite(t, "")
	s.start(t, "bank", "").play()
	b.do(chromedp.Navigate(s.reportURL(t, "")))
	expect := func(background string) {
		t.Helper()
		b.await("getComputedStyle(document.body).backgroundColor === " + quoted(background))
	}
	const light, dark = "rgb(246, 247, 249)", "rgb(17, 20, 24)"
	for _, c := range [][2]string{{"light", light}, {"dark", dark}} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: c[0]}}
		must.Get(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))
		expect(c[1])
	}
	b.press("Light / dark", kb.Enter)
	expect(light)
}

func TestMarkupStaysText(t *testing.T) {
	const mark = `"></script></noscript></title><!--<img src=x><u>&amp;`
	b, s := newTab(t), newSite(t, "")
	document := s.start(t, "bank", mark).play().fail("stale")
	saved := s.reportURL(t, "bank"+mark)
	for _, page := range []string{saved, s.URL + "/"} {
		for place, texts := range map[string][]string{
			"view=campaigns":      {"bank", "stale"},
			"run=" + document.Run: {"bank", "stale", "n2", "compact", "beware", "store/latest", "lost the log", "recv.heartbeat"},
			"run=" + document.Run + "&finding=" + document.Findings[0].ID: {"stale", "read 1 after 2", "send.heartbeat"},
		} {
			b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(page+"#"+place))
			for _, text := range texts {
				b.awaitText(text + mark)
			}
			if n := b.count("img, u"); n > 0 {
				t.Errorf("%s#%s has %d elements made from names", page, place, n)
			}
		}
	}
	b.expectRequestsOnly(saved, s.URL)
}

func TestLivePageFollowsARunWithAToken(t *testing.T) {
	const token = "open-sesame"
	b, s := newTab(t), newSite(t, token)
	// This fills the browser's cache of credentials, as answering its prompt does.
	b.do(chromedp.Navigate(strings.Replace(s.URL, "//", "//anyone:"+token+"@", 1) + "/"))
	b.awaitText("No runs yet")
	b.do(chromedp.Navigate(s.URL + "/"))
	script := s.start(t, "bank", "")
	b.awaitText("bank", "running")
	b.press(script.run.ID, kb.Enter)
	b.awaitText("No agent has reported")

	script.play()
	b.awaitText("Showing 0:00 to 0:10", "1 to 3 of 3")
	b.press("Timeline", "+")
	script.play()
	b.awaitText("Showing 0:15 to 0:20")
	b.do(chromedp.KeyEvent("0"))
	b.awaitText("1 to 6 of 6")

	script.finish(nemesis.Verdict{Valid: edn.Keyword("unknown")})
	b.await(`document.querySelector(".verdict").textContent === "inconclusive"`)
	b.press("Lamport diagram of the end", kb.Enter)
	b.awaitText("becomeLeader")
	b.mu.Lock()
	if b.frames < 4 {
		t.Errorf("%d updates came over the websocket", b.frames)
	}
	b.mu.Unlock()
	if saved := string(must.Get(os.ReadFile(strings.TrimPrefix(s.reportURL(t, ""), "file://")))); strings.Contains(saved+b.value("document.body.innerHTML"), token) {
		t.Error("the token is in a page")
	}

	b.do(chromedp.Navigate(s.URL + "/#run=gone"))
	b.awaitText(`no such run: "gone"`)
}
