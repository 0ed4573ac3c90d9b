package analyze

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/must"
)

// The runs in testdata/misread were once misread. Its EXPECTED.tsv has the right answers, in words.

func misread(name string) string { return filepath.Join("testdata", "misread", name) }

func misreadText(name string) string { return string(must.Get(os.ReadFile(misread(name)))) }

func analyzeMisread(t *testing.T, name string) Result {
	return must.Get(Analyze(t.Context(), Options{Path: misread(name), Run: "r"}))
}

// table gives each row's landed and failed faults, time in force, and successful and failed client ops.
func table(r Result) string {
	var rows []string
	for _, e := range append(slices.Clone(r.Analysis.Effects), r.Analysis.Calm) {
		rows = append(rows, fmt.Sprintf("%s %d/%d %v %d/%d", e.F, e.Count, e.Failed, e.Time.Round(100*time.Millisecond), e.Clients.OK, e.Clients.Fail))
	}
	return strings.Join(rows, ";")
}

func TestFaultsLastUntilTheirOwnHealing(t *testing.T) {
	for _, c := range []struct {
		file, want string
		spellings  [][]string
	}{
		{"1a-stop-start-node.edn", "stop-node 2/0 8.2s 0/8; 0/0 ", [][]string{nil, {"stop-node", "stop-etcd", "start-node", "start-etcd"}, {"stop-node", "shutdown", "start-node", "restart"}}},
		{"1b-kill-heal-node.edn", "kill-node 1/0 12.1s 0/12;start-partition 1/0 2.1s 0/2; 0/0 ", [][]string{nil, {"kill-node", "crash-leader", "heal-node", "revive"}}},
	} {
		for _, spelling := range c.spellings {
			respell := strings.NewReplacer(spelling...).Replace
			r := must.Get(analyzeText(t, respell(misreadText(c.file))))
			if got := table(r); !strings.HasPrefix(got, respell(c.want)) || r.Analysis.Calm.Clients.Fail != 0 {
				t.Errorf("%s with %q: got %s, want %s", c.file, spelling, got, c.want)
			}
		}
	}
}

// outageAfter is a history in which the nemesis runs some ops, and then no client succeeds for ten minutes.
func outageAfter(fs ...string) string {
	var text strings.Builder
	second := 0
	pair := func(process, f, invoked, completed string) {
		for _, kind := range []string{invoked, completed} {
			second++
			fmt.Fprintf(&text, "{:time %d, :process %s, :type %s, :f %s}\n", time.Duration(second)*time.Second, process, kind, f)
		}
	}
	pair("0", ":read", ":invoke", ":ok")
	for _, f := range fs {
		pair(":nemesis", f, ":info", ":info")
	}
	for range 300 {
		pair("0", ":read", ":invoke", ":fail")
	}
	return text.String()
}

func TestAnOutageIsAFindingOnlyOnceEveryFaultIsHealed(t *testing.T) {
	for fs, want := range map[string]bool{
		":stop-node :start-node": true, ":kill-node :heal-node": true, ":start-packet :stop-packet": true,
		":start-node :stop-node": false, ":start-packet :reset-clock": false, ":corrupt-file :stop-partition": false,
		":kill": false, ":start :stop :kill": false, ":gremlins :reset-clock": false,
	} {
		if r := must.Get(analyzeText(t, outageAfter(strings.Fields(fs)...))); (len(r.Findings) > 0) != want {
			t.Errorf("after %s: got the findings %+v", fs, r.Findings)
		}
	}
}

func TestAFinalStartIsNoFault(t *testing.T) {
	for _, f := range []string{":start", "[:db :start]"} {
		if r := must.Get(analyzeText(t, outageAfter(f+", :value :all"))); r.Faults != 0 || len(r.Analysis.Effects) != 0 {
			t.Errorf("%s: got %d faults: %s", f, r.Faults, table(r))
		}
	}
}
