package fault

import (
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/checkpoint"
	"qnemesis/internal/protocol"
)

// OpTimeout is how long an op may take. Then it is taken to have failed, as its completion may have been lost.
const OpTimeout = 5 * time.Minute

// Op is a nemesis op: an invocation and, once it has come, its completion.
type Op struct {
	F         string        `cbor:"f"`
	Value     edn.Value     `cbor:"value"`
	Decision  int64         `cbor:"decision"`
	Invoked   time.Duration `cbor:"invoked"`
	Result    edn.Value     `cbor:"result"`
	Completed time.Duration `cbor:"completed"`
	Failed    bool          `cbor:"failed"`
}

// Outcome is what a completed op did.
type Outcome struct {
	Op
	// Nodes are those that it hit or healed.
	Nodes []int
	Heals bool
	// Missed says that a fault hit no node, as :primaries does when there is none.
	Missed bool
}

// Landed reports whether the op counts as a fault.
func (o Outcome) Landed() bool { return !o.Heals && !o.Failed && !o.Missed }

// Counts are a run's nemesis ops, by what came of them.
type Counts struct {
	// Entries counts invocations and completions alike.
	Entries int64 `cbor:"entries"`
	Landed  int64 `cbor:"landed"`
	Failed  int64 `cbor:"failed"`
}

// Ledger follows the nemesis through a history.
type Ledger struct {
	catalogue *Catalogue
	s         ledgerState
}

type ledgerState struct {
	Standing []standing `cbor:"standing"`
	// Busy is the op that the nemesis is carrying out, if its F isn't empty.
	Busy Op `cbor:"busy"`
	// Latest is the time of the nemesis's last entry in the history.
	Latest time.Duration `cbor:"latest"`
	// Healing names the offered ops that heal. OfferedFault says that another has come since the last of those.
	Healing      []string `cbor:"healing"`
	OfferedFault bool     `cbor:"offered-fault"`
	Counts       Counts   `cbor:"counts"`
}

// NewLedger returns the ledger of a test that has done nothing yet.
func NewLedger(setup protocol.Setup) *Ledger {
	l := &Ledger{CatalogueOf(setup), ledgerState{Standing: make([]standing, len(setup.Faults))}}
	for _, f := range setup.Healing {
		l.s.Healing = append(l.s.Healing, f.Name())
	}
	return l
}

// Part is the ledger's part of a checkpoint.
func (l *Ledger) Part() checkpoint.Part { return checkpoint.Value("faults", 1, &l.s) }

// Condition returns the catalogue's active faults. It is valid until the next op completes.
func (l *Ledger) Condition() Condition { return Condition{l.catalogue, l.s.Standing} }

// Busy returns the op that the nemesis is carrying out, if there is one.
func (l *Ledger) Busy() (Op, bool) { return l.s.Busy, l.s.Busy.F != "" }

// Latest returns the time of the nemesis's last entry in the history.
func (l *Ledger) Latest() time.Duration { return l.s.Latest }

// Counts returns the totals so far.
func (l *Ledger) Counts() Counts { return l.s.Counts }

// Heals reports whether an :f is known to heal.
func (l *Ledger) Heals(f string) bool {
	return slices.Contains(l.s.Healing, f) || l.catalogue.Undo(f) != nil
}

// Healed reports whether nothing that the nemesis did is still in force. After
// an offered fault that nothing healed, that can't be known.
func (l *Ledger) Healed() bool {
	return l.s.Busy.F == "" && l.Condition().Healed() && !l.s.OfferedFault
}

// NoteOffers learns which of them heal.
func (l *Ledger) NoteOffers(offers []protocol.Offer) {
	for _, offer := range offers {
		if f := offer.F.Name(); offer.Heals && !l.Heals(f) && len(l.s.Healing) < protocol.MaxFaults {
			l.s.Healing = append(l.s.Healing, f)
		}
	}
}

// Add takes an entry of the nemesis's, whose invocations and completions both have the type :info.
// It calls completed for an op that has ended, and then invoked for one that has begun.
func (l *Ledger) Add(entry *edn.Op, at time.Duration, completed func(Outcome), invoked func(Op)) {
	l.s.Counts.Entries++
	l.s.Latest = at
	if busy, isBusy := l.Busy(); isBusy {
		if entry.Type != edn.Invoke && entry.F == busy.F && (entry.Decision == busy.Decision || entry.Decision == 0) {
			completed(l.complete(entry.Value, at, entry.Errored || entry.Type == edn.Fail))
			return
		}
		completed(l.complete(edn.Value{}, at, true))
	}
	l.s.Busy = Op{F: entry.F, Value: entry.Value, Decision: entry.Decision, Invoked: at}
	invoked(l.s.Busy)
}

// GiveUp ends an op that has taken over OpTimeout, if there is one.
func (l *Ledger) GiveUp(now time.Duration) (Outcome, bool) {
	if busy, isBusy := l.Busy(); !isBusy || now-busy.Invoked <= OpTimeout {
		return Outcome{}, false
	}
	return l.complete(edn.Value{}, now, true), true
}

func (l *Ledger) complete(result edn.Value, at time.Duration, failed bool) Outcome {
	op := l.s.Busy
	l.s.Busy = Op{}
	op.Result, op.Completed, op.Failed = result, at, failed
	outcome := Outcome{Op: op, Nodes: l.Condition().apply(op), Heals: l.Heals(op.F)}
	outcome.Missed = len(outcome.Nodes) == 0 && saysMissed(l.catalogue.Effect(op.F), result)
	if failed {
		l.s.Counts.Failed++
	} else if outcome.Landed() {
		l.s.Counts.Landed++
	}
	// Which offer heals which is unknown, so any that heals is taken to end them all.
	if slices.Contains(l.s.Healing, op.F) {
		l.s.OfferedFault = false
	} else if !outcome.Heals && l.catalogue.Position(op.F) < 0 {
		l.s.OfferedFault = true
	}
	return outcome
}

func saysMissed(effect protocol.Effect, result edn.Value) bool {
	if effect == protocol.Partition {
		return grudgeIn(result).Kind == edn.KindMap
	}
	return effect != "" && result.Kind == edn.KindMap && len(result.Items) == 0
}
