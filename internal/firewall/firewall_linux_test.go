package firewall

import (
	"net/netip"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"qnemesis/internal/testneed"
)

// Real packets are sent in internal/mallory's tests.
func TestCutReplacesTheLinks(t *testing.T) {
	testneed.Root(t)
	nft := testneed.Program(t, "nft", "nftables")
	// The thread is never unlocked, so it and its namespace end with the test.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		testneed.Missing(t, "needs a network namespace: %v", err)
	}
	f, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	want := func(text string, times int) {
		t.Helper()
		rules, err := exec.Command(nft, "list", "ruleset").CombinedOutput()
		if got := strings.Count(string(rules), text); err != nil || got != times {
			t.Fatalf("%q is listed %d times, not %d (%v):\n%.2000s", text, got, times, err, rules)
		}
	}

	hub, six := netip.MustParseAddr("192.0.2.1"), Link{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2")}
	links := []Link{six}
	for to := netip.MustParseAddr("198.18.0.1"); len(links) <= 2*elementsPerMessage+1; to = to.Next() {
		links = append(links, Link{hub, to})
	}
	if err := f.Cut(links); err != nil {
		t.Fatal(err)
	}
	if f.Cut([]Link{{hub, six.To}}) == nil {
		t.Error("a link between families was accepted")
	}
	want("192.0.2.1 . ", len(links)-1)
	want("ip6 saddr . ip6 daddr @cut6 counter", 1)

	if err := f.Cut([]Link{six}); err != nil {
		t.Fatal(err)
	}
	want("192.0.2.1 . ", 0)
	want("2001:db8::1 . 2001:db8::2", 1)

	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	want(Table, 0)
}
