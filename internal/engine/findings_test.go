package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
)

func TestAHealedClusterThatKeepsFailingIsAFinding(t *testing.T) {
	for _, strategy := range []protocol.Strategy{protocol.Adaptive, protocol.Random, protocol.Jepsen} {
		for outage, want := range map[time.Duration]int{45 * time.Second: 0, 5 * time.Minute: 1} {
			x := enginetest.Start(t, strategy, enginetest.CombinedSetup(1))
			x.RunFor(10 * time.Second)
			x.Quiet = true
			for end := x.Now + outage; x.Now < end; x.Turn() {
				x.Client(edn.Fail)
			}
			x.Quiet = false
			x.RunFor(2 * time.Minute)
			if findings := x.Run.Document().Findings; len(findings) != want {
				t.Errorf("after %v of failures the findings are %+v, want %d", outage, findings, want)
			}
		}
	}
}

func TestClientsThatHaveFinishedAreNotAFinding(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	x.RunFor(10 * time.Second)
	x.Client(edn.Fail)
	x.Quiet = true
	x.RunFor(10 * time.Minute)
	if findings := x.Run.Document().Findings; len(findings) > 0 {
		t.Errorf("the findings are %+v", findings)
	}
}

func TestFailuresAfterAnOfferThatNothingHealsAreNotAFinding(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, protocol.Setup{Name: "wipe", Nodes: enginetest.FiveNodes})
	x.Offers = []protocol.Offer{{F: edn.Keyword("wipe")}}
	x.Client(edn.OK)
	for x.Quiet = true; x.Now < 10*time.Minute; x.Turn() {
		x.Client(edn.Fail)
	}
	if findings := x.Run.Document().Findings; len(findings) > 0 {
		t.Errorf("the findings are %+v", findings)
	}
}

func TestAWarningThatTheTestGaveTooIsListedOnce(t *testing.T) {
	x := enginetest.Start(t, protocol.Jepsen, enginetest.CombinedSetup(1))
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(true), Warnings: []string{"no fault was injected"}}))
	if warnings := x.Run.Document().Warnings; strings.Count(fmt.Sprint(warnings), "no fault was injected") != 1 {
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
		x := enginetest.Start(t, protocol.Jepsen, enginetest.CombinedSetup(1))
		x.Client(edn.OK)
		for range c.failures {
			x.Client(edn.Fail)
		}
		x.Must(x.Run.Finish(protocol.Verdict{Valid: c.valid}))
		if got := x.Run.Document().Verdict; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAFindingHasTheFaultsAndEventsBeforeIt(t *testing.T) {
	const ms = time.Millisecond
	x := enginetest.Start(t, protocol.Jepsen, enginetest.CombinedSetup(1))
	x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n1", Events: []protocol.Event{
		{Time: 500 * ms, Kind: "early"}, {Time: 990 * ms, Kind: "vote", Send: 77}, {Time: 1010 * ms, Kind: "sync"},
	}}))
	x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n2", Events: []protocol.Event{{Time: 995 * ms, Kind: "heard", Recv: 77}}}))
	n1 := edn.Vector(edn.String("n1"))
	for i, f := range enginetest.Keywords("kill", "start") {
		x.Now = time.Duration(1+2*i) * time.Second
		x.CarryOut(protocol.Op{F: f, Value: &n1})
	}
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(false), Time: 2 * time.Second}))
	doc, trace := x.Run.Document(), x.Run.Drain().Traces[0]
	want := []protocol.TraceEvent{
		{Time: 500 * ms, Node: "n1", Kind: "early"}, {Time: 990 * ms, Node: "n1", Kind: "vote", Send: 1},
		{Time: 995 * ms, Node: "n2", Kind: "heard", Recv: 1}, {Time: 1010 * ms, Node: "n1", Kind: "sync"}, {Time: 1100 * ms, Node: "n1", Kind: "nemesis:kill"},
	}
	if trace.Finding != doc.Findings[0].ID || !slices.Equal(trace.Events, want) || !slices.Equal(doc.Findings[0].Faults, []int{0}) {
		t.Errorf("the finding is %+v, and its trace %+v", doc.Findings[0], trace)
	}
	if want := []protocol.StruckPair{{Kind: "sync", Fault: "kill", Count: 1}, {Kind: "vote", Fault: "kill", Count: 1}}; !slices.Equal(doc.Struck, want) {
		t.Errorf("struck %v, want %v", doc.Struck, want)
	}
}

func TestAFindingThatIsDatedLongAgoHasItsFaultsAndItsStore(t *testing.T) {
	setup := enginetest.CombinedSetup(1)
	setup.Store = "store/test"
	x := enginetest.Start(t, protocol.Jepsen, setup)
	for i := range 240 {
		x.Now = time.Duration(i+1) * 10 * time.Second
		x.CarryOut(protocol.Op{F: edn.Keyword([]string{"kill", "start"}[i%2]), Value: new(edn.Keyword("all"))})
	}
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(false), Time: 35 * time.Second}))
	if finding := x.Run.Document().Findings[0]; len(finding.Faults) != 3 || finding.Store != setup.Store {
		t.Errorf("got %+v, want the first 3 ops and the store", finding)
	}
}

func TestAFaultThatHitsNoNodeIsNotCounted(t *testing.T) {
	isolated := func(grudge edn.Value) edn.Value { return edn.Vector(edn.Keyword("isolated"), grudge) }
	n1, n2 := edn.String("n1"), edn.String("n2")
	for _, c := range []struct {
		f      string
		result edn.Value
		want   int64
	}{
		{"kill", edn.Map(), 0}, {"kill", edn.Map(n1, edn.Keyword("killed")), 1}, {"kill", edn.Keyword("done"), 1},
		{"start-partition", isolated(edn.Map(n1, edn.Set())), 0}, {"start-partition", isolated(edn.Map(n1, edn.Set(n2))), 1},
	} {
		x := enginetest.Start(t, protocol.Jepsen, enginetest.CombinedSetup(1))
		op := edn.Op{Type: edn.Info, Process: edn.Nemesis, F: c.f, Value: edn.Keyword("primaries")}
		done := op
		done.Value = c.result
		x.Must(x.Run.AddOps(0, []edn.Op{op, done}))
		if got := x.Run.Document().Faults; got != c.want {
			t.Errorf("%s with the result %v counts as %d", c.f, c.result, got)
		}
	}
}
