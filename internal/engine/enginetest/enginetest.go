// Package enginetest plays a Jepsen test to the engine, for tests of it and of the strategies.
package enginetest

import (
	"bytes"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/registry"
)

// FiveNodes are those of CombinedSetup.
var FiveNodes = []string{"n1", "n2", "n3", "n4", "n5"}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Keywords returns a keyword of each name.
func Keywords(names ...string) (values []edn.Value) {
	for _, name := range names {
		values = append(values, edn.Keyword(name))
	}
	return values
}

// CombinedSetup has Jepsen's usual faults, and :compact.
func CombinedSetup(seed int64) protocol.Setup {
	return protocol.Setup{Name: "test", Nodes: FiveNodes, Concurrency: 5, Seed: seed, Faults: []protocol.Fault{
		{F: edn.Keyword("kill"), Values: Keywords("one", "majority", "all"), Undo: &protocol.Undo{F: edn.Keyword("start"), Value: edn.Keyword("all")}},
		{F: edn.Keyword("pause"), Values: Keywords("one", "minority"), Undo: &protocol.Undo{F: edn.Keyword("resume"), Value: edn.Keyword("all")}},
		{F: edn.Keyword("start-partition"), Values: Keywords("one", "majority", "majorities-ring"), Undo: &protocol.Undo{F: edn.Keyword("stop-partition")}},
		{F: edn.Keyword("compact")},
	}}
}

// Test plays a Jepsen test: it asks for decisions, carries them out, and reports back.
type Test struct {
	fataler
	Setup    protocol.Setup
	Campaign *engine.Campaign
	Run      *engine.Run
	Now      time.Duration
	Ops      []protocol.Op
	Steps    []protocol.Step
	Offers   []protocol.Offer
	// Fails, Result and Events give an op's outcome; Quiet stops the clients.
	Result func(protocol.Op) edn.Value
	Fails  func(protocol.Op) bool
	Events func(protocol.Op) []string
	Quiet  bool
	// OpTime is how long an op takes, if over 100 ms.
	OpTime time.Duration
}

// Start begins the run "r" of a new campaign.
func Start(t fataler, name protocol.Strategy, setup protocol.Setup) *Test {
	t.Helper()
	return StartWith(t, name, must.Get(registry.New(name)), setup)
}

// StartWith is Start for a strategy of the caller's own.
func StartWith(t fataler, name protocol.Strategy, s strategy.Strategy, setup protocol.Setup) *Test {
	t.Helper()
	x := &Test{fataler: t, Setup: setup, Campaign: engine.NewCampaign(name, s)}
	x.Rerun()
	return x
}

// Rerun begins the run "r" again, once it has finished.
func (x *Test) Rerun() {
	x.Helper()
	var err error
	x.Run, err = x.Campaign.Start("r", x.Setup)
	x.Must(err)
	x.Now, x.Ops, x.Steps = 0, nil, nil
}

// Must fails the test on an error.
func (x *Test) Must(err error) {
	x.Helper()
	if err != nil {
		x.Fatalf("%v", err)
	}
}

// Next asks for a decision.
func (x *Test) Next() protocol.Decision {
	x.Helper()
	decision, err := x.Run.Next(protocol.Request{Time: x.Now, Offers: x.Offers})
	x.Must(err)
	x.Steps = append(x.Steps, x.Run.Drain().Steps...)
	return decision
}

// Client adds a read with an outcome.
func (x *Test) Client(outcome edn.OpType) {
	x.Must(x.Run.AddOps(protocol.Unnumbered, []edn.Op{
		{Time: x.Now, Type: edn.Invoke, F: "read"}, {Time: x.Now, Type: outcome, F: "read"},
	}))
}

// CarryOut adds an op and its completion.
func (x *Test) CarryOut(op protocol.Op) {
	invoke := edn.Op{Time: x.Now, Type: edn.Info, Process: edn.Nemesis, F: op.F.Name(), Decision: op.Decision}
	if op.Value != nil {
		invoke.Value = *op.Value
	}
	x.Now += max(x.OpTime, 100*time.Millisecond)
	complete := invoke
	complete.Time, complete.Errored = x.Now, x.Fails != nil && x.Fails(op)
	if x.Result != nil {
		complete.Value = x.Result(op)
	}
	x.Must(x.Run.AddOps(protocol.Unnumbered, []edn.Op{invoke, complete}))
	x.Ops = append(x.Ops, op)
	if x.Events != nil {
		batch := protocol.Events{Node: "n1", Through: protocol.MaxTime}
		for _, kind := range x.Events(op) {
			batch.Events = append(batch.Events, protocol.Event{Time: x.Now, Kind: kind})
		}
		x.Must(x.Run.AddEvents(protocol.Unnumbered, batch))
	}
}

// Turn asks once, and carries out the op or waits.
func (x *Test) Turn() protocol.Decision {
	x.Helper()
	decision := x.Next()
	x.Follow(decision)
	return decision
}

// Follow carries out the op, or waits.
func (x *Test) Follow(decision protocol.Decision) {
	x.Helper()
	switch {
	case decision.Op != nil:
		x.CarryOut(*decision.Op)
	case decision.WaitUntil <= x.Now:
		x.Fatalf("at %v, told to wait until %v", x.Now, decision.WaitUntil)
	default:
		x.Now = decision.WaitUntil
		if !x.Quiet {
			x.Client(edn.OK)
		}
	}
}

// RunFor takes turns for a time.
func (x *Test) RunFor(d time.Duration) {
	x.Helper()
	for end := x.Now + d; x.Now < end; {
		x.Turn()
	}
}

// NextOp waits for a decision, and doesn't carry it out.
func (x *Test) NextOp() protocol.Decision {
	x.Helper()
	for range 1000 {
		decision := x.Next()
		if decision.Op != nil {
			return decision
		}
		x.Now = decision.WaitUntil
	}
	x.Fatalf("no op by %v", x.Now)
	return protocol.Decision{}
}

// Restart saves the campaign, and loads it again.
func (x *Test) Restart() {
	x.Helper()
	var saved bytes.Buffer
	x.Must(x.Campaign.Save(&saved))
	campaign, err := engine.LoadCampaign(&saved, registry.ForStored)
	x.Must(err)
	x.Campaign, x.Run = campaign, campaign.Run("r")
}

// Share returns that of the ops with an :f.
func Share(ops []protocol.Op, f string) float64 {
	n := 0.0
	for _, op := range ops {
		if op.F.Name() == f {
			n++
		}
	}
	return n / float64(len(ops))
}
