package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/nemesis"
)

func (b *tab) inZone(zone string) {
	must.Get(chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone}))
}

func (b *tab) resize(width int64) {
	must.Get(chromedp.Call(b.ctx, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: width, Height: 900, DeviceScaleFactor: 1}))
}

// tabStops presses Tab from the top of the page to its end.
func (b *tab) tabStops() (stops int) {
	for ; stops < 100; stops++ {
		if b.do(chromedp.KeyEvent("\t")); b.value("document.activeElement === document.body") == "true" {
			break
		}
	}
	return stops
}

// crowdedRun has long names that differ only in the middle, and many findings and folded rows.
func (s site) crowdedRun(t testing.TB) (places []string) {
	script := s.startOn(t, "bank", "", "jepsen-database-node-1.jepsen.svc.cluster.local", "jepsen-database-node-2.jepsen.svc.cluster.local")
	for range 8 {
		script.play()
	}
	verdict := nemesis.Verdict{Valid: edn.Bool(false), Summary: strings.Repeat("unbroken", 20)}
	for letter := 'g'; letter < 'w'; letter++ {
		verdict.Others = append(verdict.Others, protocol.Failure{Summary: fmt.Sprintf("anomaly %c", letter)})
	}
	document := script.finish(verdict)
	return []string{"view=campaigns", "run=" + document.Run, "run=" + document.Run + "&finding=" + document.Findings[0].ID}
}

func TestACrowdedRunStaysReadable(t *testing.T) {
	b, s := newTab(t), newSite(t, "")
	places := s.crowdedRun(t)
	for _, width := range []int64{1240, 360} {
		b.resize(width)
		for _, place := range places {
			b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(s.URL+"/#"+place))
			b.awaitText("unbroken")
			if stops := b.tabStops(); stops > 20 {
				t.Errorf("at %d pixels, %s has %d stops of Tab", width, place, stops)
			}
			if b.value("document.documentElement.scrollWidth > innerWidth") == "true" {
				t.Errorf("%s is wider than %d pixels", place, width)
			}
			const labels = `[...document.querySelectorAll("svg text")].filter((text) => text.querySelector("title")?.textContent.startsWith("jepsen"))
				.map((text) => text.firstChild.data.match(/\d/)).join("")`
			if got, want := b.value(labels), strings.Repeat("12", strings.Count(place, "run=")+strings.Count(place, "finding=")); got != want {
				t.Errorf("at %d pixels, the nodes' labels in %s have the digits %q, want %q", width, place, got, want)
			}
		}
	}
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(s.URL+"/#"+places[1]))
	b.awaitText("unbroken")
	b.press("unbroken", kb.ArrowDown+kb.ArrowDown+kb.Enter)
	b.await(`document.querySelector("h1")?.textContent.startsWith("anomaly h.")`)
}
