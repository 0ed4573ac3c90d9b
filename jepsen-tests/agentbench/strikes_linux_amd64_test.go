package agentbench_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/agent/symbols"
	"qnemesis/internal/experiment/hunt"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

var (
	runs = flag.Int("runs", 15, "how many runs of two minutes BenchmarkStrikes makes")
	// Watching takes a tenth of a core.
	watched = flag.Duration("watch", 14*time.Minute, "for how long it checks their freezes")
)

// BenchmarkStrikes hunts with every fault, and checks each freeze against where the process really stopped.
//
//	go test ./jepsen-tests/agentbench -bench Strikes -benchtime 1x -timeout 0 -v -artifacts
func BenchmarkStrikes(b *testing.B) {
	eachSystem(b, func(b *testing.B, suite []string) {
		var output bytes.Buffer
		cmd := exec.CommandContext(b.Context(), testneed.Qnemesis(b), slices.Concat(
			[]string{"hunt", "--json", "--duration", "0", "--runs", fmt.Sprint(*runs), "--keep", fmt.Sprint(*runs), "--"},
			suite, strings.Fields("--faults all --time-limit 120 --test-count 100"))...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = b.ArtifactDir(), &output, os.Stderr
		until := time.Now().Add(*watched)
		stops, memory := runAndWatch(b, cmd, until)
		var summary hunt.Summary
		if err := json.Unmarshal(output.Bytes(), &summary); err != nil {
			b.Fatal(err)
		}
		must.Do(os.WriteFile(filepath.Join(cmd.Dir, "hunt.json"), output.Bytes(), 0o600))
		for _, found := range summary.Findings {
			b.Logf("in %d runs: %s", found.Count, found.Explanation)
		}
		strikes := strikesIn(b, cmd.Dir)
		for _, s := range strikes[:min(10, len(strikes))] {
			b.Logf(":%s at %s", s.f, s.Kind)
		}
		reportFreezes(b, slices.DeleteFunc(strikes, func(s strike) bool { return s.at.After(until) }), stops)
		b.ReportMetric(float64(len(summary.Reach)), "kinds")
		b.ReportMetric(float64(len(summary.Findings)), "findings")
		b.ReportMetric(summary.TestTime.Minutes(), "minutes")
		b.ReportMetric(memory, "peak-MB")
	})
}

func runAndWatch(b *testing.B, cmd *exec.Cmd, until time.Time) (stops []stop, peakMegabytes float64) {
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	all, watcher := watch(cmd), stopWatcher{sites: map[uint64]func() []symbols.Site{}}
	// A kill comes some tens of milliseconds after its freeze.
	look, search, weigh := time.Tick(6*time.Millisecond), time.Tick(40*time.Millisecond), time.Tick(time.Second)
	for {
		select {
		case <-look:
			watcher.look(all.databases())
		case <-search:
			all.refresh()
		case now := <-weigh:
			if all.refresh(); now.After(until.Add(2 * time.Second)) {
				look, search = nil, nil
			}
			peakMegabytes = max(peakMegabytes, all.peakMegabytes())
		case <-ended: // a finding is no failure of the measurement
			return watcher.stops, peakMegabytes
		}
	}
}

type strike struct {
	nemesis.Firing
	at time.Time
	f  string
}

var timeZero = regexp.MustCompile(`(?m)^(\S+ [\d:]+),(\d+).*Relative time begins now`)

// strikesIn reads the histories of a folder's runs, in order of time.
func strikesIn(b *testing.B, dir string) (strikes []strike) {
	for _, history := range must.Get(filepath.Glob(filepath.Join(dir, "store", "* *", "2*", "history.edn"))) {
		stamp := timeZero.FindSubmatch(must.Get(os.ReadFile(filepath.Join(filepath.Dir(history), "jepsen.log"))))
		began := must.Get(time.ParseInLocation(time.DateTime, fmt.Sprintf("%s.%s", stamp[1], stamp[2]), time.Local))
		for line := range bytes.Lines(must.Get(os.ReadFile(history))) {
			if !bytes.Contains(line, []byte(":trigger")) {
				continue
			}
			op := must.Get(edn.Parse(line))
			trigger, _ := op.Get("trigger")
			f, _ := op.Get("f")
			s := strike{f: f.Name()}
			if err := edn.EDN.Unmarshal([]byte(trigger.String()), &s.Firing); err != nil {
				b.Fatal(err)
			}
			s.at = began.Add(s.Time)
			strikes = append(strikes, s)
		}
	}
	// An op is in the history twice.
	return slices.Compact(strikes)
}

// reportFreezes also tries each kind against its node's next stop for another reason, to show that the check can fail.
func reportFreezes(b *testing.B, strikes []strike, stops []stop) {
	const early, late = 200 * time.Millisecond, time.Second
	var frozen, exact, unseen, byChance float64
	for _, s := range strikes {
		if !s.Frozen {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(stops), func(x stop) bool { return x.node != s.Node || x.at.Before(s.at.Add(-early)) })
		next := slices.IndexFunc(own, func(x stop) bool { return x.at.After(s.at.Add(late)) })
		if next >= 0 {
			if own[next].isAt(s.Kind) {
				byChance++
			}
			own = own[:next]
		}
		if frozen++; slices.ContainsFunc(own, func(x stop) bool { return x.isAt(s.Kind) }) {
			exact++
			continue
		}
		if b.Logf("freeze %v, for :%s, was not seen at %s on %s at %v: %+v", frozen, s.f, s.Kind, s.Node, s.at, own); len(own) == 0 {
			unseen++ // the process was gone before we looked, or never stopped
		}
	}
	b.ReportMetric(frozen, "freezes")
	b.ReportMetric(exact, "at-the-event")
	b.ReportMetric(unseen, "unseen")
	b.ReportMetric(byChance, "by-chance")
}
