package finding

import (
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
)

// trial gives a judge a history, as the engine does.
type trial struct {
	*Judge
	now time.Duration
}

func form(text string) edn.Value { return must.Get(edn.Parse([]byte(text))) }

func newTrial() *trial {
	setup := protocol.Setup{Nodes: []string{"n1", "n2", "n3"}, Concurrency: 3, Faults: []protocol.Fault{
		{F: form(":kill"), Undo: &protocol.Undo{F: form(":start"), Value: form(":all")}},
		{F: form(":pause"), Undo: &protocol.Undo{F: form(":resume"), Value: form(":all")}},
	}}
	return &trial{Judge: NewJudge("run", setup, fault.NewLedger(setup))}
}

// nemesis adds an op that takes 100 ms, and completes with its own value.
func (x *trial) nemesis(f, value string) { x.attempt(f, value, false) }

func (x *trial) attempt(f, value string, fails bool) {
	for _, errored := range []bool{false, fails} {
		x.faults.Add(&edn.Op{Type: edn.Info, F: f, Value: form(value), Errored: errored}, x.now, func(op fault.Outcome) { x.NemesisEnded(op, nil) }, x.NemesisBegan)
		x.now += 100 * time.Millisecond
	}
}

func (x *trial) client(f string, outcome edn.OpType) {
	x.AddClientOp(0, f, edn.Invoke, x.now)
	x.AddClientOp(0, f, outcome, x.now)
	x.HistoryReached(x.now)
}

func (x *trial) finish() (verdict string, warnings []string) {
	x.Close(protocol.Verdict{Valid: edn.Bool(true)}, x.now, x.now)
	return x.Verdict(edn.Bool(true))
}
