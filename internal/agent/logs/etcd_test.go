package logs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/timeline"
)

const window = 2500 * time.Millisecond

// storedRun is a Jepsen run on etcd, as the events that its logs and clients give.
type storedRun struct {
	events []timeline.Event
	length time.Duration
}

// loadRun takes the run to begin when its last node is serving: logs and history have no common clock.
func loadRun(t *testing.T, name string, kinds *timeline.Kinds, templates map[string]bool) (run storedRun) {
	dir := testneed.SharedData(t, filepath.Join("etcd", name))
	miner, began := NewMiner([]string{"n1", "n2", "n3"}), time.Duration(0)
	for node := range int32(3) {
		text, err := os.ReadFile(filepath.Join(dir, fmt.Sprint("n", node+1), "etcd.log"))
		must.Do(err)
		serving := false
		for line := range strings.Lines(string(text)) {
			template := miner.Template(line)
			templates[template] = true
			var entry struct{ TS time.Time }
			if json.Unmarshal([]byte(line), &entry) != nil {
				continue
			}
			at := time.Duration(entry.TS.UnixNano())
			run.events = append(run.events, timeline.Event{Time: at, Node: node, Kind: kinds.Intern(template)})
			if !serving && strings.HasPrefix(template, "serving client traffic") {
				serving, began = true, max(began, at)
			}
		}
	}
	for i := range run.events {
		run.events[i].Time -= began
	}
	history, err := os.ReadFile(filepath.Join(dir, "history.edn"))
	must.Do(err)
	ops, err := edn.ParseOps(history, edn.EDN)
	must.Do(err)
	for _, op := range ops {
		// Without the clients, most fault-free windows would be alike only by being empty.
		if op.Process >= 0 {
			kind := kinds.Intern(fmt.Sprint(op.Type, " ", op.F))
			run.events = append(run.events, timeline.Event{Time: op.Time, Node: int32(op.Process % 3), Kind: kind})
		}
	}
	run.length = ops[len(ops)-1].Time
	slices.SortStableFunc(run.events, func(a, b timeline.Event) int { return cmp.Compare(a.Time, b.Time) })
	return run
}

func (r storedRun) windows(kinds *timeline.Kinds) (signatures []timeline.Signature) {
	var summariser timeline.Summariser
	for start := time.Duration(0); start+window <= r.length; start += window {
		summariser.Reset()
		for _, event := range r.events {
			if start <= event.Time && event.Time < start+window {
				summariser.Visit(event)
			}
		}
		signatures = append(signatures, summariser.Summary().Sign(kinds))
	}
	return signatures
}

func commonestState(signatures []timeline.Signature, epsilon float64) (windows, states int) {
	index, counts := timeline.NewIndex(epsilon), map[int]int{}
	for i := range signatures {
		state, _ := index.Classify(&signatures[i])
		counts[state]++
		windows = max(windows, counts[state])
	}
	return windows, index.Len()
}

func TestStoredEtcdLogs(t *testing.T) {
	var kinds timeline.Kinds
	templates := map[string]bool{}
	calm := loadRun(t, "no-faults", &kinds, templates).windows(&kinds)
	faulted := loadRun(t, "faults", &kinds, templates).windows(&kinds)
	loadRun(t, "stale-reads", &kinds, templates)
	epsilon := timeline.Calibrate(calm)
	alike, _ := commonestState(calm, epsilon)
	_, states := commonestState(faulted, epsilon)
	t.Logf("%d kinds; at ε = %.2f, %d of %d fault-free windows are one state, and %d faulted windows are %d states",
		len(templates), epsilon, alike, len(calm), len(faulted), states)
	if len(templates) >= 150 || alike*10 < len(calm)*9 || states < 10 {
		t.Error("want under 150 kinds, 90% of fault-free windows in one state, and faults told apart")
	}
	for _, want := range []string{"became leader at term", "became follower at term", "restarting local member"} {
		if !templates[want] {
			t.Errorf("no kind is %q", want)
		}
	}
}
