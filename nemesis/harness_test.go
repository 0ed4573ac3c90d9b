package nemesis

import (
	"bytes"
	"time"

	"qnemesis/edn"
)

var (
	kw        = edn.Keyword
	fiveNodes = []string{"n1", "n2", "n3", "n4", "n5"}
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func keywords(names ...string) (values []edn.Value) {
	for _, name := range names {
		values = append(values, kw(name))
	}
	return values
}

func combinedSetup(seed int64) Setup {
	return Setup{Name: "test", Nodes: fiveNodes, Concurrency: 5, Seed: seed, Faults: []Fault{
		{F: kw("kill"), Values: keywords("one", "majority", "all"), Undo: &Undo{kw("start"), kw("all")}},
		{F: kw("pause"), Values: keywords("one", "minority"), Undo: &Undo{kw("resume"), kw("all")}},
		{F: kw("start-partition"), Values: keywords("one", "majority", "majorities-ring"), Undo: &Undo{F: kw("stop-partition")}},
		{F: kw("compact")},
	}}
}

// test plays a Jepsen test: it asks for decisions, carries them out, and reports back.
type test struct {
	fataler
	campaign *Campaign
	run      *Run
	now      time.Duration
	ops      []Op
	steps    []Step
	offers   []Offer
	// fails and events give an op's outcome; quiet stops the clients.
	fails  func(Op) bool
	events func(Op) []string
	quiet  bool
	// opTime is how long an op takes, if over 100 ms.
	opTime time.Duration
}

func startTest(t fataler, strategy Strategy, setup Setup) *test {
	t.Helper()
	campaign, err := NewCampaign(strategy)
	x := &test{fataler: t, campaign: campaign}
	x.must(err)
	x.run, err = campaign.Start("r", setup)
	x.must(err)
	return x
}

func (x *test) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatalf("%v", err)
	}
}

func (x *test) next() Decision {
	x.Helper()
	decision, err := x.run.Next(Request{Time: x.now, Offers: x.offers})
	x.must(err)
	x.steps = append(x.steps, x.run.Drain().Steps...)
	return decision
}

func (x *test) client(outcome edn.OpType) {
	x.must(x.run.AddOps(Unnumbered, []edn.Op{
		{Time: x.now, Type: edn.Invoke, F: "read"}, {Time: x.now, Type: outcome, F: "read"},
	}))
}

func (x *test) carryOut(op Op) {
	invoke := edn.Op{Time: x.now, Type: edn.Info, Process: edn.Nemesis, F: op.F.Name(), Decision: op.Decision}
	if op.Value != nil {
		invoke.Value = *op.Value
	}
	x.now += max(x.opTime, 100*time.Millisecond)
	complete := invoke
	complete.Time, complete.Errored = x.now, x.fails != nil && x.fails(op)
	x.must(x.run.AddOps(Unnumbered, []edn.Op{invoke, complete}))
	x.ops = append(x.ops, op)
	if x.events != nil {
		batch := Events{Node: "n1", Through: maxTime}
		for _, kind := range x.events(op) {
			batch.Events = append(batch.Events, Event{Time: x.now, Kind: kind})
		}
		x.must(x.run.AddEvents(Unnumbered, batch))
	}
}

// turn asks once, and carries out the op or waits.
func (x *test) turn() Decision {
	x.Helper()
	decision := x.next()
	x.follow(decision)
	return decision
}

func (x *test) follow(decision Decision) {
	x.Helper()
	switch {
	case decision.Op != nil:
		x.carryOut(*decision.Op)
	case decision.WaitUntil <= x.now:
		x.Fatalf("at %v, told to wait until %v", x.now, decision.WaitUntil)
	default:
		x.now = decision.WaitUntil
		if !x.quiet {
			x.client(edn.OK)
		}
	}
}

func (x *test) runFor(d time.Duration) {
	x.Helper()
	for end := x.now + d; x.now < end; {
		x.turn()
	}
}

// nextOp waits for a decision, and doesn't carry it out.
func (x *test) nextOp() Decision {
	x.Helper()
	for range 1000 {
		decision := x.next()
		if decision.Op != nil {
			return decision
		}
		x.now = decision.WaitUntil
	}
	x.Fatalf("no op by %v", x.now)
	return Decision{}
}

func (x *test) restart() {
	x.Helper()
	var saved bytes.Buffer
	x.must(x.campaign.Save(&saved))
	campaign, err := LoadCampaign(&saved)
	x.must(err)
	x.campaign, x.run = campaign, campaign.Run("r")
}

func share(ops []Op, f string) float64 {
	n := 0.0
	for _, op := range ops {
		if op.F.Name() == f {
			n++
		}
	}
	return n / float64(len(ops))
}
