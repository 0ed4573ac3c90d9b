package engine_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy/adaptive"
)

func TestBadSetupsSayWhatIsWrong(t *testing.T) {
	for want, spoil := range map[string]func(*protocol.Setup){
		":name is missing":         func(s *protocol.Setup) { s.Name = "" },
		":nodes has 0":             func(s *protocol.Setup) { s.Nodes = nil },
		`repeated name, "a"`:       func(s *protocol.Setup) { s.Nodes = []string{"a", "a"} },
		":concurrency is -1":       func(s *protocol.Setup) { s.Concurrency = -1 },
		":fault-rate is -2":        func(s *protocol.Setup) { s.FaultRate = -2 },
		"fault 1: :f is missing":   func(s *protocol.Setup) { s.Faults[1].F = edn.Value{} },
		":kill is listed twice":    func(s *protocol.Setup) { s.Faults[3].F = edn.Keyword("kill") },
		":start is both a fault":   func(s *protocol.Setup) { s.Faults[3].F = edn.Keyword("start") },
		`:effect is "melt"`:        func(s *protocol.Setup) { s.Faults[3].Effect = "melt" },
		`:without has "luck"`:      func(s *protocol.Setup) { s.Without = []protocol.Part{"luck"} },
		"a paper run can't join a": func(s *protocol.Setup) { s.Strategy = protocol.Paper },
	} {
		campaign := engine.NewCampaign(protocol.Adaptive, adaptive.New())
		setup := enginetest.CombinedSetup(1)
		spoil(&setup)
		if _, err := campaign.Start("r", setup); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRejectedAndRepeatedInputChangesNothing(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	ops := []edn.Op{{Time: 1, F: "read"}}
	events := protocol.Events{Node: "n1", Through: 5, Events: []protocol.Event{{Time: 1, Kind: "a"}}}
	x.Must(errors.Join(x.Run.AddOps(0, ops), x.Run.AddEvents(0, events)))
	before := x.Run.Document()
	x.Must(errors.Join(x.Run.AddOps(0, ops), x.Run.AddEvents(0, events)))
	_, badTime := x.Run.Next(protocol.Request{Time: -1})
	_, badOffer := x.Run.Next(protocol.Request{Time: time.Hour, Offers: []protocol.Offer{{}}})
	_, badFiring := x.Run.Fire(protocol.Firing{Node: "n9"})
	for i, err := range []error{
		badTime, badOffer, badFiring,
		x.Run.AddOps(1, []edn.Op{{Time: 2, F: "read"}, {Time: -5}}),
		x.Run.AddOps(-7, ops),
		x.Run.AddEvents(1, protocol.Events{Node: "n9"}),
		x.Run.AddEvents(1, protocol.Events{Node: "n1", Events: []protocol.Event{{Time: 2, Kind: "b"}, {Time: 3}}}),
		x.Run.Finish(protocol.Verdict{}),
	} {
		if err == nil {
			t.Errorf("input %d was accepted", i)
		}
	}
	if after := x.Run.Document(); !reflect.DeepEqual(before, after) {
		t.Errorf("the document went from %+v to %+v", before, after)
	}
	x.Must(errors.Join(x.Run.AddOps(1, ops), x.Run.Finish(protocol.Verdict{Valid: edn.Bool(true)})))
	if err := x.Run.AddOps(2, ops); !errors.Is(err, engine.ErrFinished) || x.Run.Document().Ops != 2 {
		t.Errorf("after the verdict: %v, with %d ops", err, x.Run.Document().Ops)
	}
}

func TestARestartedObserverNumbersItsBatchesAfresh(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	for _, sender := range []string{"first", "second"} {
		x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n1", Sender: sender, Events: []protocol.Event{{Kind: "a"}}}))
	}
	if got := x.Run.Document().Events; got != 2 {
		t.Errorf("%d events, want 2", got)
	}
}

func TestAMessageMakesACrossNodePair(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n2", Through: 9, Events: []protocol.Event{{Time: 4, Kind: "vote", Recv: 7}}}))
	x.Must(x.Run.AddEvents(0, protocol.Events{Node: "n1", Through: 9, Events: []protocol.Event{{Time: 2, Kind: "lead"}, {Time: 3, Kind: "vote", Send: 7}}}))
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(false)}))
	doc := x.Run.Document()
	if doc.CrossNodePairs != 2 || doc.EventKinds != 2 || doc.States != 1 || len(doc.Findings) != 1 {
		t.Errorf("got %+v", doc)
	}
}

func TestAClientOpBelongsToItsThreadsNode(t *testing.T) {
	setup := enginetest.CombinedSetup(1)
	setup.Concurrency = 7
	x := enginetest.Start(t, protocol.Adaptive, setup)
	x.Must(x.Run.AddOps(0, []edn.Op{{Process: 8, F: "read"}}))
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(true)}))
	if clients := x.Run.Drain().Windows[0].Clients; clients[1].Invoke != 1 {
		t.Errorf("process 8 is thread 1, on n2, but the counts are %v", clients)
	}
}
