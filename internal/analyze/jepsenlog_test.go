package analyze

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/must"
)

const misreadCounts = "28\tinvoke=12 ok=8 fail=4 info=4\t4"

func TestATimeBeforeEachOp(t *testing.T) {
	bracketed := regexp.MustCompile(`\[(\d+\.\d+)s\] `)
	for _, lead := range []string{"[${1}s] ", "[ $1 s ]", "(${1}s) ", "[$1] ", "$1\t", "[00:00:$1] ", "7 [${1}s] "} {
		r, err := analyzeText(t, bracketed.ReplaceAllString(misreadText("3-bracketed-time.log"), lead))
		if err != nil || counts(r) != misreadCounts || r.Faults != 1 || r.Verdict != "pass" || r.Duration != 11520*time.Millisecond {
			t.Errorf("%q: got %s, %d faults in %v, and %s (%v)", lead, counts(r), r.Faults, r.Duration, r.Verdict, err)
		}
	}
	var table strings.Builder
	for i, line := range slices.Collect(strings.Lines(tell(Table))) {
		fmt.Fprintf(&table, "[%.3fs] %s", story[i].at.Seconds(), line)
	}
	if r, err := analyzeText(t, table.String()); err != nil || counts(r) != storyCounts || r.Duration != 9500*time.Millisecond {
		t.Errorf("history.txt: got %s in %v (%v)", counts(r), r.Duration, err)
	}
}

func TestALogWithoutAnOpIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		strings.ReplaceAll(tell(Log), "util: ", "util: did "):            "not even that on line 2",
		strings.ReplaceAll(tell(Log), "jepsen.util", "jepsen.elsewhere"): "not even that on line 2",
		"INFO jepsen.core - Running test\nWARN jepsen.core - crashed\n":  "ends on line 2 without an op",
	} {
		if _, err := analyzeText(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.90q: got %v, want %s", text, err, want)
		}
	}
}

// harnesses put their own prefix on line i.
var harnesses = map[string]func(i int) string{
	"none":    func(int) string { return "" },
	"compose": func(int) string { return "\x1b[36mjepsen-control  |\x1b[0m " },
	"CI":      func(i int) string { return fmt.Sprintf("2030-01-01T00:00:00.%07dZ ", i) },
	"Jenkins": func(i int) string { return fmt.Sprintf("[2030-01-01T00:%02d:00.000Z] ", i%60) },
	"syslog":  func(i int) string { return fmt.Sprintf("Jan  2 03:04:05 ci jepsen.sh[%d]: ", 990+i) },
	"logger":  func(i int) string { return []string{"INFO", "WARNING"}[i%2] + " jepsen.runner: " },
}

func TestTheVerdictInALog(t *testing.T) {
	const core = "2026-01-02 03:04:20,000{GMT}\tINFO\t[jepsen test runner] jepsen.core: "
	const good, invalid = "\n\nEverything looks good! ヽ(‘ー`)ノ\n", "\n\nAnalysis invalid! (ﾉಥ益ಥ）ﾉ ┻━┻\n"
	for ending, want := range map[string]string{
		"{:stats {:valid? true},\n :valid? true}" + good:                   "pass",
		"{:valid? true}" + good + "+ grep 'Analysis invalid!' out\n":       "pass",
		"{:linear {:valid? true},\n :valid?\n :unknown}" + good:            "inconclusive",
		"{:valid? :unknown,\n :linear {:valid? true}}" + good:              "inconclusive",
		"{:valid? :unknown,\n :linear {:cut (short" + good:                 "inconclusive",
		strings.TrimSpace(good) + "\n\n{:valid? :unknown}\n":               "inconclusive",
		"{:valid? false}" + good:                                           "fail the checker rejected the history",
		"{:valid? false, :linear {:cut (short" + invalid:                   "fail the checker rejected the history",
		"{:valid? false}" + invalid + core + "{:valid? true}" + good:       "fail the checker rejected the history",
		"{:elle {:valid? false,\n :anomaly-types (:G0)},\n :valid? false}": "fail the elle checker rejected the history: G0",
		"{:valid? false,\n :valid? true}" + good:                           "standard input: duplicate key :valid? on line 27",
		"{:valid? false,\n :valid? true}\n" + core + "done\n":              "standard input: duplicate key :valid? on line 27",
	} {
		for name, prefix := range harnesses {
			var text strings.Builder
			for i, line := range slices.Collect(strings.Lines(tell(Log) + core + ending)) {
				text.WriteString(prefix(i) + line)
			}
			r, err := analyzeText(t, text.String())
			got := r.Verdict
			for _, finding := range r.Findings {
				got += " " + finding.Summary
			}
			if err != nil {
				got = err.Error()
			} else if counts(r) != storyCounts || r.Duration != 9500*time.Millisecond {
				t.Errorf("under %s: got %s in %v", name, counts(r), r.Duration)
			}
			if got != want {
				t.Errorf("%q under %s: got %s, want %s", ending, name, got, want)
			}
		}
	}
}

func TestMisreadLogs(t *testing.T) {
	for name, want := range map[string]string{"4-unknown-looks-good.log": "inconclusive :unknown", "r3-wrapped-by-a-harness.log": "fail false"} {
		if r := analyzeMisread(t, name); fmt.Sprint(r.Verdict, " ", r.Valid) != want || r.Ops != 28 || len(r.Nodes) != 3 || r.Analysis.Concurrency != 3 {
			t.Errorf("%s: got %s %v, with %d ops on %v", name, r.Verdict, r.Valid, r.Ops, r.Nodes)
		}
	}
}

// shifted moves the times of a log's lines, from the first that has some text.
func shifted(log, from string, by time.Duration) string {
	const layout = "2006-01-02 15:04:05,000"
	at := strings.Index(log, from)
	return log[:at] + regexp.MustCompile(`(?m)^[\d-]+ [\d:,]+`).ReplaceAllStringFunc(log[at:], func(stamp string) string {
		return must.Get(time.Parse(layout, stamp)).Add(by).Format(layout)
	})
}

func TestAJumpOfTheClockIsNoOutage(t *testing.T) {
	steady := shifted(misreadText("r2-clock-jumps-forward.log"), "2024-03-05 10:00:08,500", -time.Hour)
	if r := must.Get(analyzeText(t, steady)); warned(r, "jump") {
		t.Errorf("a steady clock gave %q", r.Warnings)
	}
	for _, from := range []string{"2024-03-05 09:00:08,500", "2024-03-05 09:00:08,520"} {
		for _, by := range []time.Duration{time.Hour, 58 * time.Second, 5 * time.Minute, 20 * 365 * 24 * time.Hour, -time.Hour, -5 * time.Second} {
			r := must.Get(analyzeText(t, shifted(steady, from, by)))
			leftIn := by > 0 && by < longestSilence
			if r.Verdict != "pass" || !warned(r, "jump") || !leftIn && (r.Duration < 18*time.Second || r.Duration > 20*time.Second) {
				t.Errorf("%v at %s: got %s in %v, with %+v and %q", by, from, r.Verdict, r.Duration, r.Findings, r.Warnings)
			}
		}
	}
}

func TestAJumpOfTheClockHidesNoOutage(t *testing.T) {
	log := tell(Log)
	for second := 10; second < 100; second++ {
		for _, kind := range []string{"invoke", "fail"} {
			log += fmt.Sprintf("%s{GMT}\tINFO\t[w] jepsen.util: 0\t:%s\t:read\tnil\n", storyBegan.Add(time.Duration(second)*time.Second).Format("2006-01-02 15:04:05,000"), kind)
		}
	}
	for _, by := range []time.Duration{0, time.Hour, -time.Hour} {
		if r := must.Get(analyzeText(t, shifted(log, "2026-01-02 03:04:45", by))); len(r.Findings) != 1 || r.Findings[0].Kind != "unavailable" {
			t.Errorf("%v: got %+v", by, r.Findings)
		}
	}
}
