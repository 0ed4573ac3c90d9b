package logs

import (
	"bytes"
	"compress/gzip"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/must"
)

func randomBytes(n int) string {
	data := make([]byte, n)
	must.Get(rand.NewChaCha8([32]byte{}).Read(data))
	return string(data)
}

// grow follows a file from empty through some writes, and returns the lines that were inspected too.
func grow(t *testing.T, writes ...string) (observetest.Report, []string) {
	path, sink := filepath.Join(t.TempDir(), "file"), &observetest.Sink{}
	add(t, path, "")
	var lines []string
	follower := Follow([]string{path}, NewMiner(nil), func(_ time.Duration, line string) bool {
		lines = append(lines, line)
		return false
	}, sink)
	for _, text := range writes {
		follower.CatchUp()
		add(t, path, text)
	}
	observetest.Run(t, follower.Run)()
	return sink.Report(), lines
}

func TestBinaryFilesAreNotFollowed(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must.Get(packer.Write([]byte("an old line\n")))
	must.Do(packer.Close())
	for name, start := range map[string]string{
		"random":  randomBytes(500_000),
		"gzip":    packed.String(),
		"pcap":    "\xd4\xc3\xb2\xa1\x02\x00\x04\x00" + strings.Repeat("GET /health HTTP/1.1\r\n", 100),
		"records": strings.Repeat("\x00\x00\x00\x09\x01some key\n", 100),
	} {
		got, lines := grow(t, start, "\npanic: in a payload\n", "more\n")
		if len(lines) > 0 || len(got.Problems) != 1 || !strings.Contains(got.Problems[0], "file is binary") {
			t.Errorf("%s: %d lines were read, with problems %q", name, len(lines), got.Problems)
		}
	}
}

func TestOddLogsAreStillLogs(t *testing.T) {
	for name, before := range map[string]string{
		"a hole":            strings.Repeat("\x00", 1<<20),
		"a torn line":       "half a li" + strings.Repeat("\x00", 2*maxLineBytes),
		"Latin-1":           strings.Repeat("\xe9t\xe9 d\xe9j\xe0\n", 100),
		"colours":           strings.Repeat("\x1b[32mINFO\x1b[0m up\n", 100),
		"an occasional key": "put \x01\x02\x03\n",
	} {
		got, lines := grow(t, before, "panic: boom\n")
		if !slices.Contains(lines, "panic: boom") || !slices.Contains(got.Kinds(), "log:panic boom") || got.Problems != nil {
			t.Errorf("%s: kinds %q, problems %q", name, slices.Compact(got.Kinds()), got.Problems)
		}
	}
}

func TestRawBytesInALogGiveNoKindsAndHideNoCrash(t *testing.T) {
	got, lines := grow(t, "dumping the bad page\n", randomBytes(500_000), "\npanic: boom\n")
	if !slices.Equal(got.Kinds(), []string{"log:dumping the bad page"}) || !slices.Contains(lines, "panic: boom") || len(got.Problems) != 1 {
		t.Errorf("kinds %q, problems %q", got.Kinds(), got.Problems)
	}
}

func TestAFileIsJudgedAgainAfterTruncation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	follower, sink := follow(path)
	for _, text := range []string{"first" + strings.Repeat(" ", HeadBytes) + "\n", randomBytes(5000), "second\n"} {
		must.Do(os.WriteFile(path, []byte(text), 0o644))
		follower.CatchUp()
	}
	observetest.Run(t, follower.Run)()
	if got := sink.Report(); !slices.Equal(got.Kinds(), []string{"log:first", "log:second"}) || len(got.Problems) != 1 {
		t.Errorf("kinds %q, problems %q", got.Kinds(), got.Problems)
	}
}
