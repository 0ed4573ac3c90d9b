package report_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

// tab is a page in real Chromium. An error in its console fails the test.
type tab struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	requests []string
	// frames counts the messages that came over websockets.
	frames int
}

func newTab(t testing.TB) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testneed.Program(t, "chromium", "chromium")), chromedp.WindowSize(1240, 900), chromedp.DisableGPU,
		chromedp.StartTimeout(2*time.Minute), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx}
	must.Do(chromedp.Listen(ctx, b.note))
	messages := chromedp.Console(ctx)
	var console sync.WaitGroup
	console.Go(func() {
		for message, err := range messages {
			// A refusal by the server is the page's to handle.
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("the console says: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		console.Wait()
	})
	return b
}

func (b *tab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *network.EventWebSocketCreated:
		b.requests = append(b.requests, strings.Replace(event.URL, "ws:", "http:", 1))
	case *network.EventWebSocketFrameReceived:
		b.frames++
	}
}

// expectRequestsOnly expects that the page has asked for something, and for nothing outside prefixes.
func (b *tab) expectRequestsOnly(prefixes ...string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requests) == 0 {
		b.t.Error("no request was seen")
	}
	for _, url := range b.requests {
		if !slices.ContainsFunc(append(prefixes, "data:"), func(prefix string) bool { return strings.HasPrefix(url, prefix) }) {
			b.t.Errorf("the page asked for %s", url)
		}
	}
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	must.Do(chromedp.Do(b.ctx, actions...))
}

func (b *tab) value(expression string) string {
	return must.Get(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")")))
}

func (b *tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.value(condition) != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s; the page says:\n%.3000s", condition, b.value("document.body.innerText"))
		}
	}
}

func quoted(text string) string { return string(must.Get(json.Marshal(text))) }

func (b *tab) awaitText(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf(`document.querySelector("main").textContent.includes(%s)`, quoted(text)))
	}
}

func (b *tab) count(selector string) int {
	return must.Get(chromedp.Run(b.ctx, chromedp.Evaluate[int]("document.querySelectorAll("+quoted(selector)+").length")))
}

// press moves to the first control whose name starts so, and presses keys there.
func (b *tab) press(name, keys string) {
	b.t.Helper()
	const focused = `document.activeElement.ariaLabel ?? (document.activeElement.tabIndex < 0 ? "" : document.activeElement.textContent)`
	const moreInGroup = `[...document.activeElement.closest(".group")?.querySelectorAll("[tabindex]") ?? []].slice(0, -1).includes(document.activeElement)`
	for range 200 {
		if strings.HasPrefix(b.value(focused), name) {
			b.do(chromedp.KeyEvent(keys))
			return
		}
		if b.value(moreInGroup) == "true" {
			b.do(chromedp.KeyEvent(kb.ArrowDown))
		} else {
			b.do(chromedp.KeyEvent("\t"))
		}
	}
	b.t.Fatalf("the keyboard can't reach %q", name)
}
