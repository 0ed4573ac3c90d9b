package nemesis

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
)

func TestBadSetupsSayWhatIsWrong(t *testing.T) {
	for want, spoil := range map[string]func(*Setup){
		":name is missing":         func(s *Setup) { s.Name = "" },
		":nodes has 0":             func(s *Setup) { s.Nodes = nil },
		`repeated name, "a"`:       func(s *Setup) { s.Nodes = []string{"a", "a"} },
		":concurrency is -1":       func(s *Setup) { s.Concurrency = -1 },
		":fault-rate is -2":        func(s *Setup) { s.FaultRate = -2 },
		"fault 1: :f is missing":   func(s *Setup) { s.Faults[1].F = edn.Value{} },
		":kill is listed twice":    func(s *Setup) { s.Faults[3].F = kw("kill") },
		":start is both a fault":   func(s *Setup) { s.Faults[3].F = kw("start") },
		`:effect is "melt"`:        func(s *Setup) { s.Faults[3].Effect = "melt" },
		`:without has "luck"`:      func(s *Setup) { s.Without = []Part{"luck"} },
		"a paper run can't join a": func(s *Setup) { s.Strategy = Paper },
	} {
		campaign, _ := NewCampaign("")
		setup := combinedSetup(1)
		spoil(&setup)
		if _, err := campaign.Start("r", setup); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRejectedAndRepeatedInputChangesNothing(t *testing.T) {
	x := startTest(t, Adaptive, combinedSetup(1))
	ops := []edn.Op{{Time: 1, F: "read"}}
	events := Events{Node: "n1", Through: 5, Events: []Event{{Time: 1, Kind: "a"}}}
	x.must(errors.Join(x.run.AddOps(0, ops), x.run.AddEvents(0, events)))
	before := x.run.Document()
	x.must(errors.Join(x.run.AddOps(0, ops), x.run.AddEvents(0, events)))
	_, badTime := x.run.Next(Request{Time: -1})
	_, badOffer := x.run.Next(Request{Time: time.Hour, Offers: []Offer{{}}})
	_, badFiring := x.run.Fire(Firing{Node: "n9"})
	for i, err := range []error{
		badTime, badOffer, badFiring,
		x.run.AddOps(1, []edn.Op{{Time: 2, F: "read"}, {Time: -5}}),
		x.run.AddOps(-7, ops),
		x.run.AddEvents(1, Events{Node: "n9"}),
		x.run.AddEvents(1, Events{Node: "n1", Events: []Event{{Time: 2, Kind: "b"}, {Time: 3}}}),
		x.run.Finish(Verdict{}),
	} {
		if err == nil {
			t.Errorf("input %d was accepted", i)
		}
	}
	if after := x.run.Document(); !reflect.DeepEqual(before, after) {
		t.Errorf("the document went from %+v to %+v", before, after)
	}
	x.must(errors.Join(x.run.AddOps(1, ops), x.run.Finish(Verdict{Valid: edn.Bool(true)})))
	if err := x.run.AddOps(2, ops); !errors.Is(err, ErrFinished) || x.run.Document().Ops != 2 {
		t.Errorf("after the verdict: %v, with %d ops", err, x.run.Document().Ops)
	}
}

func TestARestartedObserverNumbersItsBatchesAfresh(t *testing.T) {
	x := startTest(t, Adaptive, combinedSetup(1))
	for _, sender := range []string{"first", "second"} {
		x.must(x.run.AddEvents(0, Events{Node: "n1", Sender: sender, Events: []Event{{Kind: "a"}}}))
	}
	if got := x.run.Document().Events; got != 2 {
		t.Errorf("%d events, want 2", got)
	}
}

func TestAMessageMakesACrossNodePair(t *testing.T) {
	x := startTest(t, Adaptive, combinedSetup(1))
	x.must(x.run.AddEvents(0, Events{Node: "n2", Through: 9, Events: []Event{{Time: 4, Kind: "vote", Recv: 7}}}))
	x.must(x.run.AddEvents(0, Events{Node: "n1", Through: 9, Events: []Event{{Time: 2, Kind: "lead"}, {Time: 3, Kind: "vote", Send: 7}}}))
	x.must(x.run.Finish(Verdict{Valid: edn.Bool(false)}))
	doc := x.run.Document()
	if doc.CrossNodePairs != 2 || doc.EventKinds != 2 || doc.States != 1 || len(doc.Findings) != 1 {
		t.Errorf("got %+v", doc)
	}
}

func TestAClientOpBelongsToItsThreadsNode(t *testing.T) {
	setup := combinedSetup(1)
	setup.Concurrency = 7
	x := startTest(t, Adaptive, setup)
	x.must(x.run.AddOps(0, []edn.Op{{Process: 8, F: "read"}}))
	x.must(x.run.Finish(Verdict{Valid: edn.Bool(true)}))
	if clients := x.run.Drain().Windows[0].Clients; clients[1].Invoke != 1 {
		t.Errorf("process 8 is thread 1, on n2, but the counts are %v", clients)
	}
}
