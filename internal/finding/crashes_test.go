package finding

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

func TestOnlyUnexplainedCrashesAreFindings(t *testing.T) {
	const second, segfault, killed = time.Second, "db was killed by SIGSEGV", "db was killed by SIGKILL"
	exit := func(at time.Duration) protocol.Crash {
		return protocol.Crash{Time: at, Kind: protocol.Exit, Summary: "exit"}
	}
	panicked := func(at time.Duration) protocol.Crash {
		return protocol.Crash{Time: at, Kind: "panic", Summary: "panic " + at.String()}
	}
	// The ops come at 10 s and 20 s, and the history ends at 60 s.
	for name, c := range map[string]struct {
		ops     []string
		node    string
		crashes []protocol.Crash
		want    []string
	}{
		"an exit on its own":           {nil, "n1", []protocol.Crash{exit(10 * second)}, []string{"exit"}},
		"a kill":                       {[]string{"kill"}, "n1", []protocol.Crash{exit(10 * second)}, nil},
		"a kill, by a clock that lags": {[]string{"kill"}, "n1", []protocol.Crash{{Time: 7 * second, Kind: protocol.Exit, Summary: killed}}, nil},
		"SIGKILL well before a kill":   {[]string{"kill"}, "n1", []protocol.Crash{{Time: 2 * second, Kind: protocol.Exit, Summary: killed}}, []string{killed}},
		"an exit just before a kill":   {[]string{"kill"}, "n1", []protocol.Crash{exit(7 * second)}, []string{"exit"}},
		"a kill of another node":       {[]string{"kill"}, "n2", []protocol.Crash{exit(10 * second)}, []string{"exit"}},
		"a failure to restart":         {[]string{"kill", "start"}, "n1", []protocol.Crash{exit(10 * second), exit(20 * second)}, []string{"exit"}},
		"a pause":                      {[]string{"pause"}, "n1", []protocol.Crash{exit(10 * second)}, []string{"exit"}},
		"an unknown op":                {[]string{"nuke"}, "n2", []protocol.Crash{exit(10 * second)}, nil},
		"a removed member":             {[]string{"remove-node"}, "n1", []protocol.Crash{exit(40 * second)}, nil},
		"a removed member's segfault":  {[]string{"remove-node"}, "n1", []protocol.Crash{{Time: 40 * second, Kind: protocol.Exit, Summary: segfault}}, []string{segfault}},
		"a member that came back":      {[]string{"remove-node", "add-node"}, "n1", []protocol.Crash{exit(40 * second)}, []string{"exit"}},
		"teardown":                     {nil, "n1", []protocol.Crash{exit(61 * second), panicked(62 * second)}, nil},
		"a panic, seen after the end":  {nil, "n1", []protocol.Crash{exit(30 * second), panicked(30*second + 1)}, []string{"panic 30.000000001s"}},
		"a panic during a kill":        {[]string{"kill"}, "n1", []protocol.Crash{panicked(10 * second)}, []string{"panic 10s"}},
		"a panic that recurs":          {nil, "n1", []protocol.Crash{panicked(10 * second), panicked(30 * second)}, []string{"panic 10s"}},
	} {
		x := newTrial()
		x.Suspect(slices.Index(x.setup.Nodes, c.node), c.crashes)
		for i, f := range c.ops {
			x.now = time.Duration(i+1) * 10 * second
			x.nemesis(f, `["n1"]`)
		}
		x.now = time.Minute
		x.client("read", edn.OK)
		x.finish()
		var got []string
		for _, finding := range x.Findings() {
			got = append(got, finding.Summary)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the findings are %q, want %q", name, got, c.want)
		}
	}
}

func TestACrashThatTheCheckerSawTooIsOneFindingWithTheCheckersLine(t *testing.T) {
	const exit, line, other = "crash: db exited with status N", "crash: no header in log.N", "crash: panic: boom"
	for name, c := range map[string]struct {
		crashed string
		by      time.Duration
		want    []string
	}{
		"at no known time":      {"n1", 0, []string{line, other}},
		"the node's first":      {"n1", 20 * time.Second, []string{line, other}},
		"the node's second":     {"n1", 45 * time.Second, []string{exit, line}},
		"before either":         {"n1", time.Second, []string{exit, other, line}},
		"on a node of no agent": {"n2", 20 * time.Second, []string{exit, other, line}},
	} {
		x := newTrial()
		x.Suspect(0, []protocol.Crash{
			{Time: 20 * time.Second, Kind: protocol.Exit, Summary: "db exited with status 1"}, {Time: 40 * time.Second, Kind: "panic", Summary: "panic: boom"},
		})
		x.now = time.Minute
		x.client("read", edn.OK)
		x.Close(protocol.Verdict{Valid: edn.Bool(false), Crashed: c.crashed, Summary: "no header in log.7", Time: c.by}, x.now, x.now)
		var got []string
		for i, found := range x.Findings() {
			got = append(got, found.Signature)
			if renamed := found.Signature == line && i < 2; renamed && (found.Alias != []string{exit, other}[i] || !strings.Contains(found.Explanation, "no header")) {
				t.Errorf("%s: got %+v", name, found)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the findings are %q, want %q", name, got, c.want)
		}
	}
}

func TestALoggedCrashIsOneFindingThoughAnAgentSawOnlyItsRepeat(t *testing.T) {
	for _, first := range []string{"n1", "n2"} {
		x := newTrial()
		x.Suspect(0, []protocol.Crash{{Time: 20 * time.Second, Kind: protocol.Exit, Summary: "db exited with status 1"}})
		x.now = time.Minute
		x.client("read", edn.OK)
		x.Close(protocol.Verdict{
			Valid: edn.Bool(false), Crashed: first, Summary: "no header", Time: time.Second,
			Others: []protocol.Failure{{Crashed: "n1", Summary: "no header", Time: 20 * time.Second}},
		}, x.now, x.now)
		if got := x.Findings(); len(got) != 1 || got[0].Signature != "crash: no header" || got[0].Count != 2 ||
			got[0].Time != time.Second || !strings.HasPrefix(got[0].Explanation, first+" crashed at 1.0 s") {
			t.Errorf("first on %s: got %+v", first, got)
		}
	}
}

func TestTwoLoggedCrashesOfANodeAreTwoFindings(t *testing.T) {
	x := newTrial()
	x.Suspect(0, []protocol.Crash{
		{Time: 30 * time.Second, Kind: protocol.Exit, Summary: "db exited with status 1"}, {Time: 50 * time.Second, Kind: protocol.Exit, Summary: "db died"},
	})
	x.now = time.Minute
	x.client("read", edn.OK)
	x.Close(protocol.Verdict{
		Valid: edn.Bool(false), Crashed: "n1", Summary: "null socket", Time: 20 * time.Second,
		Others: []protocol.Failure{{Crashed: "n1", Summary: "no header", Time: 30 * time.Second}},
	}, x.now, x.now)
	got := map[string]int{}
	for _, found := range x.Findings() {
		got[found.Summary] += found.Count
	}
	if want := map[string]int{"null socket": 1, "no header": 2}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPanicKeepsItsNameThoughAnotherFollowedIt(t *testing.T) {
	x := newTrial()
	x.Suspect(0, []protocol.Crash{{Time: 20 * time.Second, Kind: "panic", Summary: "panic: member unknown"}})
	x.now = time.Minute
	x.client("read", edn.OK)
	x.Close(protocol.Verdict{
		Valid: edn.Bool(false), Crashed: "n1", Summary: "panic: member unknown", Time: 20 * time.Second,
		Others: []protocol.Failure{{Crashed: "n1", Summary: "panic: send on closed channel", Time: 21 * time.Second}},
	}, x.now, x.now)
	if got := x.Findings(); len(got) != 2 || got[0].Signature != "crash: panic: member unknown" {
		t.Errorf("got %+v", got)
	}
}

func TestACrashsLastWordsKeepTheirOwnEnding(t *testing.T) {
	for words, want := range map[string]string{"panic: boom": "boom.", "panic: was the log lost?": "lost?"} {
		x := newTrial()
		x.Suspect(0, []protocol.Crash{{Time: 20 * time.Second, Kind: "panic", Summary: words}})
		x.now = time.Minute
		x.client("read", edn.OK)
		x.finish()
		if got := x.Findings()[0].Explanation; !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}
