package fault

import (
	"slices"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/checkpoint"
	"qnemesis/internal/fault/naming"
	"qnemesis/internal/protocol"
)

// OpTimeout is how long an op may take. Then it is taken to have failed, as its completion may have been lost.
const OpTimeout = 5 * time.Minute

// maxNames bounds what is kept for each :f.
const maxNames = protocol.MaxFaults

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

func (o *Op) isCompletedBy(entry *edn.Op) bool {
	return o.F != "" && entry.Type != edn.Invoke && entry.F == o.F && (entry.Decision == o.Decision || entry.Decision == 0)
}

// Spelt returns an :f as a test writes it.
func Spelt(f string) string {
	if strings.HasPrefix(f, "[") {
		return f
	}
	return ":" + f
}

// Outcome is what a completed op did.
type Outcome struct {
	Op
	// Nodes are those that it hit or healed.
	Nodes []int
	// Harmless says that it heals or only looks.
	Harmless bool
	// Ineffective says that it did nothing, by its own account.
	Ineffective bool
	// Late says that it has been an Outcome before, when it was given up for lost.
	Late bool
}

// Landed reports whether the op counts as a fault.
func (o Outcome) Landed() bool { return !o.Harmless && !o.Failed && !o.Ineffective }

// Counts are a run's nemesis ops, by what came of them.
type Counts struct {
	// Entries counts invocations and completions alike.
	Entries int64 `cbor:"entries"`
	// Landed and Ineffective count faults, and Failed any op that ended in an error.
	Landed      int64 `cbor:"landed"`
	Ineffective int64 `cbor:"ineffective"`
	Failed      int64 `cbor:"failed"`
}

// Ledger follows the nemesis through a history.
type Ledger struct {
	catalogue *Catalogue
	roles     roles
	ownWords  []edn.Value
	s         ledgerState
}

type ledgerState struct {
	Standing []standing `cbor:"standing"`
	Traces   []trace    `cbor:"traces"`
	// OfferedFault is all that the first release knew of its traces, so nothing heals it.
	OfferedFault bool `cbor:"offered-fault"`
	// Busy is the op that the nemesis is carrying out, and Overdue one that was given up. Either's F is empty if there is none.
	Busy    Op `cbor:"busy"`
	Overdue Op `cbor:"overdue"`
	// Latest is the time of the nemesis's last entry in the history.
	Latest  time.Duration `cbor:"latest"`
	Met     namesMet      `cbor:"met"`
	Counts  Counts        `cbor:"counts"`
	Tallies []Tally       `cbor:"tallies"`
	Inquest inquest       `cbor:"inquest"`
}

// NewLedger returns the ledger of a test that has done nothing yet.
func NewLedger(setup protocol.Setup) *Ledger {
	l := &Ledger{catalogue: CatalogueOf(setup), ownWords: setup.Ineffective, s: ledgerState{
		Standing: make([]standing, len(setup.Faults)), Inquest: inquest{Nodes: make([]vitals, len(setup.Nodes))},
	}}
	l.roles = roles{catalogue: l.catalogue, declared: declaredBy(setup), met: &l.s.Met}
	for _, fault := range setup.Faults {
		learn(&l.roles, &l.s.Met.Fs, fault.F.Name())
	}
	return l
}

// Part is the ledger's part of a checkpoint.
func (l *Ledger) Part() checkpoint.Part { return checkpoint.Value("faults", 1, &l.s) }

// Condition returns the catalogue's active faults. It is valid until the next op completes.
func (l *Ledger) Condition() Condition { return Condition{l.catalogue, l.s.Standing} }

// Busy returns the op that the nemesis is carrying out, if there is one that hasn't been given up.
func (l *Ledger) Busy() (Op, bool) { return l.s.Busy, l.s.Busy.F != "" }

// Unfinished is Busy, or else an op that was given up and may yet complete.
func (l *Ledger) Unfinished() (*Op, bool) {
	if l.s.Busy.F != "" {
		return &l.s.Busy, true
	}
	return &l.s.Overdue, l.s.Overdue.F != ""
}

// Latest returns the time of the nemesis's last entry in the history.
func (l *Ledger) Latest() time.Duration { return l.s.Latest }

// Counts returns the totals so far.
func (l *Ledger) Counts() Counts {
	counts := l.s.Counts
	// An op such as :del-hot-region passes for a fault until :hot-region has been met.
	for _, tally := range l.s.Tallies {
		if l.Heals(tally.F) {
			counts.Landed -= tally.Landed
		}
	}
	return counts
}

// Heals reports whether an :f is known to heal.
func (l *Ledger) Heals(f string) bool {
	return l.roles.of(f).Role == naming.Healing || l.catalogue.Undo(f) != nil
}

// Idle reports whether an :f only looks.
func (l *Ledger) Idle(f string) bool { return l.roles.of(f).Role == naming.Idle }

// HasFaults reports whether the test is known to have any.
func (l *Ledger) HasFaults() bool {
	return slices.ContainsFunc(l.s.Met.Fs, func(f string) bool { return !l.Heals(f) && !l.Idle(f) })
}

// NoteOffers learns which of them heal what.
func (l *Ledger) NoteOffers(offers []protocol.Offer) {
	for _, offer := range offers {
		l.roles.meetOffer(offer)
	}
}

// Add takes an entry of the nemesis's, whose invocations and completions both have the type :info.
// It calls completed for an op that has ended, and then invoked for one that has begun.
func (l *Ledger) Add(entry *edn.Op, at time.Duration, completed func(Outcome), invoked func(Op)) {
	l.s.Counts.Entries++
	busy, overdue := l.s.Busy, l.s.Overdue
	l.s.Latest, l.s.Busy, l.s.Overdue = at, Op{}, Op{}
	failed := entry.Errored || entry.Type == edn.Fail
	switch {
	case busy.isCompletedBy(entry):
		completed(l.complete(busy, entry.Value, at, failed))
		return
	case overdue.isCompletedBy(entry):
		l.uncountFailure(overdue.F)
		outcome := l.complete(overdue, entry.Value, at, failed)
		outcome.Late = true
		completed(outcome)
		return
	case busy.F != "":
		completed(l.complete(busy, edn.Value{}, at, true))
	}
	l.s.Busy = Op{F: entry.F, Value: entry.Value, Decision: entry.Decision, Invoked: at}
	learn(&l.roles, &l.s.Met.Fs, entry.F)
	l.closeTrials(l.s.Busy)
	invoked(l.s.Busy)
}

// GiveUp ends an op that has taken over OpTimeout, if there is one.
func (l *Ledger) GiveUp(now time.Duration) (Outcome, bool) {
	busy, isBusy := l.Busy()
	if !isBusy || now-busy.Invoked <= OpTimeout {
		return Outcome{}, false
	}
	l.s.Busy, l.s.Overdue = Op{}, busy
	return l.complete(busy, edn.Value{}, now, true), true
}

func (l *Ledger) complete(op Op, result edn.Value, at time.Duration, failed bool) Outcome {
	op.Result, op.Completed = result, at
	said := l.said(op)
	op.Failed = failed || said == naming.Threw
	heals := l.Heals(op.F)
	outcome := Outcome{Op: op, Harmless: heals || l.Idle(op.F), Ineffective: !op.Failed && said == naming.Ineffective}
	if wellNodes, allWell := naming.AlreadyWell(result); heals && (allWell || len(wellNodes) > 0) {
		outcome.Ineffective = false
	}
	outcome.Nodes = l.Condition().apply(op, outcome.Ineffective)
	l.count(outcome)
	switch {
	case heals && !outcome.Failed:
		l.hearHealing(op)
		if !outcome.Ineffective {
			l.mend(outcome)
		}
	case !outcome.Harmless && !outcome.Ineffective:
		l.leave(outcome)
		l.openTrial(outcome)
	}
	return outcome
}

func (l *Ledger) said(op Op) naming.Outcome {
	// A map that comes back as it went holds the op's settings, and says nothing of what happened.
	if op.Result.Kind == edn.KindMap && len(op.Result.Items) > 0 && op.Result.String() == op.Value.String() {
		return naming.Landed
	}
	return naming.Completion(op.Result, l.ownWords)
}
