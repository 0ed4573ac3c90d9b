package analyze

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/testneed"
)

func firstFinding(t *testing.T, history, results string) protocol.Finding {
	t.Helper()
	dir := t.TempDir()
	must.Do(os.WriteFile(filepath.Join(dir, "history.edn"), []byte(history), 0o600))
	must.Do(os.WriteFile(filepath.Join(dir, "results.edn"), []byte(results), 0o600))
	return must.Get(Analyze(t.Context(), Options{Path: dir, Run: "r", Nodes: []string{"n1", "n2", "n3"}, Concurrency: 3})).Findings[0]
}

func TestEachCheckerIsExplainedAsInALiveRun(t *testing.T) {
	cases := must.Get(edn.Parse(must.Get(os.ReadFile(testneed.Repo("adapter", "test", "qnemesis", "grounds_cases.edn"))))).Items
	for _, c := range cases {
		given := func(key string) edn.Value { value, _ := c.Get(key); return value }
		var history strings.Builder
		for _, op := range given("history").Items {
			fmt.Fprintf(&history, "{:process %v :type %v :f %v :value %v :time %v}\n", op.Items[0], op.Items[1], op.Items[2], op.Items[3], op.Items[4])
		}
		if got := firstFinding(t, history.String(), given("results").String()); got.Explanation != given("explanation").Text || len(got.Blamed) == 0 {
			t.Errorf("%v:\n got %s\nwant %s\nblaming %q", given("name"), got.Explanation, given("explanation").Text, got.Blamed)
		}
	}
}

func TestAnExplanationSaysOnlyWhatTheNemesisWasDoingThen(t *testing.T) {
	const (
		cut     = `:start-partition :value [:isolated {"n2" #{"n1" "n3"} "n1" #{"n2"} "n3" #{"n2"}}]`
		kill    = `:kill :value {"n3" :killed}`
		start   = `:start :value {"n3" :started}`
		stale   = `{:valid? false :configs () :op {:process 1 :type :ok :f :read :value 3 :time 30000000000}}`
		reading = "n2 read 3 from the register at 30.0 s"
		noOrder = ", and no order of the ops allows that."
	)
	// Each op takes a second, and the read runs from 29.5 s to 30 s.
	for want, ops := range map[string]map[float64]string{
		reading + noOrder: {2: kill, 4: start, 31: cut},
		reading + noOrder + " By then n2 had been cut off for 6.0 s.":                                 {23: cut},
		reading + noOrder + " By then n2 had been cut off for 6.0 s and n3 had been down for 27.0 s.": {2: kill, 23: cut},
		reading + noOrder + " By then n3 had been restarted 4.0 s earlier.":                           {2: kill, 25: start},
		reading + ", while n3 was being killed" + noOrder:                                             {29.4: kill},
		reading + ", while n3 was being restarted" + noOrder:                                          {2: kill, 28.7: start},
		reading + noOrder + " By then :compact had ended 1.0 s earlier.":                              {28: ":compact :value nil"},
	} {
		lines := map[float64]string{29.5: ":process 1 :type :invoke :f :read", 30: ":process 1 :type :ok :f :read :value 3"}
		for at, op := range ops {
			lines[at], lines[at+1] = ":process :nemesis :type :info :f "+strings.Fields(op)[0], ":process :nemesis :type :info :f "+op
		}
		var history strings.Builder
		for _, at := range slices.Sorted(maps.Keys(lines)) {
			fmt.Fprintf(&history, "{:time %.0f %s}\n", at*1e9, lines[at])
		}
		if got := firstFinding(t, history.String(), stale).Explanation; got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestARealLostWriteIsExplained(t *testing.T) {
	found := must.Get(Analyze(t.Context(), Options{Path: testneed.SharedData(t, "etcd/lost-write"), Run: "r"})).Findings[0]
	if want := "1053 was acknowledged at 67.0 s, while n3 was being killed, and the last read, on n3, lacks it."; !strings.HasPrefix(found.Explanation, want) {
		t.Errorf("got %s", found.Explanation)
	}
	fromN3 := func(line protocol.LogLine) bool {
		return line.Node == "n3" && (line.Time-found.Time).Abs() < time.Second
	}
	if len(found.Blamed) != 2 || len(found.InForce) == 0 || !slices.ContainsFunc(found.Logs, fromN3) {
		t.Errorf("it lacks its ops, its faults or n3's log: %+v", found)
	}
}
