package logs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/must"
)

func add(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	must.Do(err)
	_, err = file.WriteString(text)
	must.Do(errors.Join(err, file.Close()))
}

func follow(glob string) (*Follower, *observetest.Sink) {
	sink := &observetest.Sink{}
	return Follow([]string{glob}, NewMiner(nil), func(time.Duration, string) bool { return false }, sink), sink
}

func TestEachLineIsReportedOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	path := filepath.Join(dir, "log")
	must.Do(os.Mkdir(dir, 0o755))
	add(t, path, "from an earlier run\n")
	follower, sink := follow(path + "*")
	seen := 0
	expect := func(want ...string) {
		t.Helper()
		follower.CatchUp()
		got := sink.Report().Kinds()[seen:]
		if seen += len(got); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	add(t, path, "one\ntwo ")
	expect("log:one")
	add(t, path, "halves\r\n")
	expect("log:two halves")
	add(t, path, "2026-01-02 03:04:05 Jepsen starting /bin/db --password swordfish\nstarting\n")
	expect("log:starting")

	must.Do(os.Rename(path, path+".1"))
	add(t, path+".1", "late\n")
	add(t, path, "rotated\n")
	expect("log:late", "log:rotated")

	must.Do(os.Truncate(path, 0))
	add(t, path, "truncated and grown past where it was\n")
	expect("log:truncated and grown past where it was")

	must.Do(os.RemoveAll(dir))
	expect()
	if missing := follower.Missing(); len(missing) != 1 {
		t.Errorf("missing: %q", missing)
	}
	must.Do(os.Mkdir(dir, 0o755))
	add(t, path, "huge "+strings.Repeat("9", 1<<20)+"\nreinstalled\n")
	expect("log:huge", "log:reinstalled")

	stop := observetest.Run(t, follower.Run)
	add(t, path, "running\n")
	sink.AwaitEvents(t, seen+1)
	add(t, path, "last words")
	stop()
	if got := sink.Report(); !slices.Equal(got.Kinds()[seen:], []string{"log:running", "log:last words"}) || got.Problems != nil {
		t.Errorf("got %q and problems %q", got.Kinds()[seen:], got.Problems)
	}
}

func TestKindsAreBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	follower, sink := follow(path)
	var lines strings.Builder
	for i := range 2 * maxKinds {
		lines.WriteString("user " + string([]rune{'z', 'a' + rune(i/26%26), 'a' + rune(i%26)}) + "\n")
	}
	add(t, path, lines.String())
	observetest.Run(t, follower.Run)()
	report := sink.Report()
	kinds := slices.Compact(slices.Sorted(slices.Values(report.Kinds())))
	if len(report.Events) != 2*maxKinds || len(kinds) != maxKinds+1 || len(report.Problems) != 1 {
		t.Errorf("%d events, %d kinds, problems %q", len(report.Events), len(kinds), report.Problems)
	}
}
