package crashes

import (
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/observe/observetest"
)

// detect feeds a log to a detector, and then a death.
func detect(t testing.TB, added map[string]string, silence []string, log string) (kinds []string, crashes []observe.Crash) {
	rules, err := NewRules(added, silence)
	if err != nil {
		t.Fatal(err)
	}
	sink := &observetest.Sink{}
	detector := NewDetector(rules, sink)
	for line := range strings.SplitSeq(log, "\n") {
		detector.Line(time.Second, line)
	}
	detector.Exit(time.Second, "db died")
	for _, crash := range sink.Report().Crashes {
		kinds = append(kinds, crash.Kind)
	}
	return kinds, sink.Report().Crashes
}

func TestBuiltInPatterns(t *testing.T) {
	for log, want := range map[string]string{
		`{"level":"panic","msg":"tocommit(9) is out of range"}` + "\npanic: tocommit(9) is out of range": "panic",
		"fatal error: concurrent map writes":                                  "panic",
		"thread 'main' (4242) panicked at src/main.rs:2:5:\nassertion failed": "panic",
		"terminate called after throwing an instance of 'std::bad_alloc'":     "panic",
		"db: src/membership.c:9: rollback: Assertion `entry != NULL' failed.": "assertion",
		"F1225 04:08:18.950 1 log.cc:7] Check failed: index > 0":              "assertion",
		"==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x60":   "sanitizer",
		"log.c:3:9: runtime error: signed integer overflow":                   "sanitizer",
		`{"level":"warn","msg":"fatal error: lost peer, don't panic: retry"}`: "",
		"FATAL:  the database system is starting up":                          "",
		"--panic-on-assertion=false":                                          "",
	} {
		got, _ := detect(t, nil, nil, log)
		if !slices.Equal(got, append(strings.Fields(want), "exit")) {
			t.Errorf("%s\ngave %q, want %q and an exit", log, got, want)
		}
	}
}

func TestExcerptSurroundsTheCrash(t *testing.T) {
	_, crashes := detect(t, nil, nil, strings.Repeat("old\n", 50)+"panic: boom\n"+strings.Repeat("frame\n", 500))
	want := strings.Repeat("old\n", linesBefore) + "panic: boom" + strings.Repeat("\nframe", linesAfter-1)
	if crashes[0].Summary != "panic: boom" || crashes[0].Excerpt != want {
		t.Errorf("got %+v", crashes[0])
	}
}

func TestUsersAddAndSilence(t *testing.T) {
	added := map[string]string{"corruption": "checksum mismatch"}
	for _, c := range []struct{ silence, log, want string }{
		{"unrelated", "checksum mismatch\npanic: boom", "corruption panic exit"},
		{"disk full", "thread 'main' panicked at a.rs:1:1:\ndisk full", ""},
		{"db died", "panic: boom", "panic"},
	} {
		if got, _ := detect(t, added, []string{c.silence}, c.log); strings.Join(got, " ") != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for kind, expression := range map[string]string{"exit": "x", "": "x", "open": "(", "all": ".*"} {
		if _, err := NewRules(map[string]string{kind: expression}, nil); err == nil {
			t.Errorf("%s=%s was accepted", kind, expression)
		}
	}
}

func TestCrashWithoutExitIsReported(t *testing.T) {
	sink := &observetest.Sink{}
	NewDetector(Rules{patterns: builtIns()}, sink).Line(0, "WARNING: DATA RACE")
	observetest.Await(t, "the crash", func() bool { return len(sink.Report().Crashes) == 1 })
}

func TestSummaryIsTheHeadlineOfTheWholeLine(t *testing.T) {
	long := `{"level":"panic","caller":"` + strings.Repeat("x", maxLine) + `","msg":"boom"}`
	for _, log := range []string{long + "\npanic: boom", "\x1b[31mpanic: boom\x1b[0m", "\x00\x00panic: boom"} {
		if _, crashes := detect(t, nil, nil, log); crashes[0].Summary != "panic: boom" {
			t.Errorf("%q gave %+v", log, crashes)
		}
	}
}

func TestAFatalLineNamesTheExitThatFollows(t *testing.T) {
	for _, c := range []struct {
		after                time.Duration
		death, kind, summary string
	}{
		{0, "db exited with status 1", "exit", "fatal: no log"},
		{0, "db was killed by SIGABRT", "fatal", "fatal: no log"},
		{0, "db was killed by SIGKILL", "exit", "db was killed by SIGKILL"},
		{exitSpan, "db exited with status 1", "exit", "db exited with status 1"},
	} {
		sink := &observetest.Sink{}
		detector := NewDetector(Rules{patterns: builtIns()}, sink)
		detector.Line(0, `{"level":"fatal","msg":"no log"}`)
		detector.Exit(c.after, c.death)
		if got := sink.Report().Crashes; len(got) != 1 || got[0].Kind != c.kind || got[0].Summary != c.summary {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}
