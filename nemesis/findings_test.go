package nemesis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
)

func TestOnlyUnexplainedCrashesAreFindings(t *testing.T) {
	const second, segfault = time.Second, "db was killed by SIGSEGV"
	n1 := edn.Vector(edn.String("n1"))
	exit := func(at time.Duration) Crash { return Crash{Time: at, Kind: Exit, Summary: "exit"} }
	panicked := func(at time.Duration) Crash { return Crash{Time: at, Kind: "panic", Summary: "panic " + at.String()} }
	// The ops come at 10 s and 20 s, and the history ends at 60 s.
	for name, c := range map[string]struct {
		ops     []string
		node    string
		crashes []Crash
		want    []string
	}{
		"an exit on its own":          {nil, "n1", []Crash{exit(10 * second)}, []string{"exit"}},
		"a kill":                      {[]string{"kill"}, "n1", []Crash{exit(10 * second)}, nil},
		"a kill of another node":      {[]string{"kill"}, "n2", []Crash{exit(10 * second)}, []string{"exit"}},
		"a failure to restart":        {[]string{"kill", "start"}, "n1", []Crash{exit(10 * second), exit(20 * second)}, []string{"exit"}},
		"a pause":                     {[]string{"pause"}, "n1", []Crash{exit(10 * second)}, []string{"exit"}},
		"an unknown op":               {[]string{"nuke"}, "n2", []Crash{exit(10 * second)}, nil},
		"a removed member":            {[]string{"remove-node"}, "n1", []Crash{exit(40 * second)}, nil},
		"a removed member's segfault": {[]string{"remove-node"}, "n1", []Crash{{Time: 40 * second, Kind: Exit, Summary: segfault}}, []string{segfault}},
		"a member that came back":     {[]string{"remove-node", "add-node"}, "n1", []Crash{exit(40 * second)}, []string{"exit"}},
		"teardown":                    {nil, "n1", []Crash{exit(61 * second), panicked(62 * second)}, nil},
		"a panic, seen after the end": {nil, "n1", []Crash{exit(30 * second), panicked(30*second + 1)}, []string{"panic 30.000000001s"}},
		"a panic during a kill":       {[]string{"kill"}, "n1", []Crash{panicked(10 * second)}, []string{"panic 10s"}},
		"a panic that recurs":         {nil, "n1", []Crash{panicked(10 * second), panicked(30 * second)}, []string{"panic 10s"}},
	} {
		x := startTest(t, Jepsen, combinedSetup(1))
		x.must(x.run.AddEvents(0, Events{Node: c.node, Crashes: c.crashes}))
		for i, f := range c.ops {
			x.now = time.Duration(i+1) * 10 * second
			x.carryOut(Op{F: kw(f), Value: &n1})
		}
		x.now = time.Minute
		x.client(edn.OK)
		x.must(x.run.Finish(Verdict{Valid: edn.Bool(true)}))
		var got []string
		for _, finding := range x.run.Document().Findings {
			got = append(got, finding.Summary)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the findings are %q, want %q", name, got, c.want)
		}
	}
}

func TestACrashThatTheCheckerSawTooIsOneFinding(t *testing.T) {
	const line = "crashed at libraft.so.2(+0x7904)[0x7f36e87cb904]"
	for crashed, want := range map[string]int{"n1": 1, "n2": 2} {
		x := startTest(t, Jepsen, combinedSetup(1))
		x.must(x.run.AddEvents(0, Events{Node: "n1", Crashes: []Crash{{Time: time.Second, Kind: "signal", Summary: line}}}))
		x.now = time.Minute
		x.client(edn.OK)
		x.must(x.run.Finish(Verdict{Valid: edn.Bool(false), Crashed: crashed, Summary: "another"}))
		findings := x.run.Document().Findings
		if len(findings) != want || findings[0].Signature != "crash: crashed at libraft.so.N(+0x7904)[N]" {
			t.Errorf("with a crash of %s in the verdict, the findings are %+v", crashed, findings)
		}
	}
}

func TestAHealedClusterThatKeepsFailingIsAFinding(t *testing.T) {
	for _, strategy := range []Strategy{Adaptive, Random, Jepsen} {
		for outage, want := range map[time.Duration]int{45 * time.Second: 0, 5 * time.Minute: 1} {
			x := startTest(t, strategy, combinedSetup(1))
			x.runFor(10 * time.Second)
			x.quiet = true
			for end := x.now + outage; x.now < end; x.turn() {
				x.client(edn.Fail)
			}
			x.quiet = false
			x.runFor(2 * time.Minute)
			if findings := x.run.Document().Findings; len(findings) != want {
				t.Errorf("after %v of failures the findings are %+v, want %d", outage, findings, want)
			}
		}
	}
}

func TestClientsThatHaveFinishedAreNotAFinding(t *testing.T) {
	x := startTest(t, Adaptive, combinedSetup(1))
	x.runFor(10 * time.Second)
	x.client(edn.Fail)
	x.quiet = true
	x.runFor(10 * time.Minute)
	if findings := x.run.Document().Findings; len(findings) > 0 {
		t.Errorf("the findings are %+v", findings)
	}
}

func TestFailuresAfterAnOfferThatNothingHealsAreNotAFinding(t *testing.T) {
	x := startTest(t, Adaptive, Setup{Name: "wipe", Nodes: fiveNodes})
	x.offers = []Offer{{F: kw("wipe")}}
	x.client(edn.OK)
	for x.quiet = true; x.now < 10*time.Minute; x.turn() {
		x.client(edn.Fail)
	}
	if findings := x.run.Document().Findings; len(findings) > 0 {
		t.Errorf("the findings are %+v", findings)
	}
}

func TestAWarningThatTheTestGaveTooIsListedOnce(t *testing.T) {
	x := startTest(t, Jepsen, combinedSetup(1))
	x.must(x.run.Finish(Verdict{Valid: edn.Bool(true), Warnings: []string{"no fault was injected"}}))
	if warnings := x.run.Document().Warnings; strings.Count(fmt.Sprint(warnings), "no fault was injected") != 1 {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestOnlyAValidRunWithSuccessfulOpsPasses(t *testing.T) {
	for _, c := range []struct {
		valid    edn.Value
		failures int
		want     string
	}{
		{edn.Bool(true), 3, "pass"}, {edn.Bool(true), 50, "inconclusive"},
		{edn.String("unknown"), 0, "inconclusive"}, {edn.Bool(false), 50, "fail"},
	} {
		x := startTest(t, Jepsen, combinedSetup(1))
		x.client(edn.OK)
		for range c.failures {
			x.client(edn.Fail)
		}
		x.must(x.run.Finish(Verdict{Valid: c.valid}))
		if got := x.run.Document().Verdict; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAFindingHasTheFaultsAndEventsBeforeIt(t *testing.T) {
	const ms = time.Millisecond
	x := startTest(t, Jepsen, combinedSetup(1))
	x.must(x.run.AddEvents(0, Events{Node: "n1", Events: []Event{
		{Time: 500 * ms, Kind: "early"}, {Time: 990 * ms, Kind: "vote", Send: 77}, {Time: 1010 * ms, Kind: "sync"},
	}}))
	x.must(x.run.AddEvents(0, Events{Node: "n2", Events: []Event{{Time: 995 * ms, Kind: "heard", Recv: 77}}}))
	n1 := edn.Vector(edn.String("n1"))
	for i, f := range keywords("kill", "start") {
		x.now = time.Duration(1+2*i) * time.Second
		x.carryOut(Op{F: f, Value: &n1})
	}
	x.must(x.run.Finish(Verdict{Valid: edn.Bool(false), Time: 2 * time.Second}))
	doc, trace := x.run.Document(), x.run.Drain().Traces[0]
	want := []TraceEvent{
		{500 * ms, "n1", "early", 0, 0}, {990 * ms, "n1", "vote", 1, 0}, {995 * ms, "n2", "heard", 0, 1},
		{1010 * ms, "n1", "sync", 0, 0}, {1100 * ms, "n1", "nemesis:kill", 0, 0},
	}
	if trace.Finding != doc.Findings[0].ID || !slices.Equal(trace.Events, want) || !slices.Equal(doc.Findings[0].Faults, []int{0}) {
		t.Errorf("the finding is %+v, and its trace %+v", doc.Findings[0], trace)
	}
	if want := []StruckPair{{"sync", "kill", 1}, {"vote", "kill", 1}}; !slices.Equal(doc.Struck, want) {
		t.Errorf("struck %v, want %v", doc.Struck, want)
	}
}

func TestAFindingThatIsDatedLongAgoHasItsFaultsAndItsStore(t *testing.T) {
	setup := combinedSetup(1)
	setup.Store = "store/test"
	x := startTest(t, Jepsen, setup)
	for i := range 10 * recentOps {
		x.now = time.Duration(i+1) * 10 * time.Second
		x.carryOut(Op{F: kw([]string{"kill", "start"}[i%2]), Value: new(kw("all"))})
	}
	x.must(x.run.Finish(Verdict{Valid: edn.Bool(false), Time: 35 * time.Second}))
	if finding := x.run.Document().Findings[0]; len(finding.Faults) != 3 || finding.Store != setup.Store {
		t.Errorf("got %+v, want the first 3 ops and the store", finding)
	}
}
