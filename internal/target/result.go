package target

import (
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
	"qnemesis/nemesis"
)

// FindingKind says which oracle spoke.
type FindingKind string

// The kinds of finding on a built-in target.
const (
	NotLinearizable FindingKind = "not-linearizable"
	Crash           FindingKind = "crash"
)

// Finding is a history that Porcupine rejects, or a crash.
type Finding struct {
	Kind FindingKind `json:"kind"`
	// Time is when the node crashed, or when the key retired and was checked.
	Time time.Duration `json:"time"`
	// Began is when it first went wrong: the crash, or the end of the first op
	// that no linearization explains.
	Began time.Duration `json:"began"`
	// Node is the node that crashed.
	Node string `json:"node,omitempty"`
	// Summary is one line, which differs between repeats only in its numbers.
	Summary  string `json:"summary"`
	Evidence string `json:"evidence"`
	// Grounds are given for a history that is not linearizable.
	Grounds *protocol.Grounds `json:"-"`
}

// Counts are the client ops of a run, by type.
type Counts struct {
	Invoke int `json:"invoke"`
	OK     int `json:"ok"`
	Fail   int `json:"fail"`
	Info   int `json:"info"`
}

// Validity is a run's verdict.
type Validity string

// The verdicts.
const (
	Valid   Validity = "valid"
	Invalid Validity = "invalid"
	Unknown Validity = "unknown"
)

// Result is the outcome of a run.
type Result struct {
	Validity Validity `json:"verdict"`
	// Finding is the first finding, if there was one, and Findings counts them all.
	Finding  *Finding      `json:"finding"`
	Findings int           `json:"finding-count"`
	Elapsed  time.Duration `json:"elapsed"`
	Ops      Counts        `json:"ops"`
	// Faults counts completed faults, and not healing.
	Faults int `json:"faults"`
	// Keys were checked; on UnknownKeys of them the checker gave up.
	Keys        int `json:"keys"`
	UnknownKeys int `json:"unknown-keys"`
	// Warnings say why the verdict is unknown.
	Warnings []string `json:"warnings,omitempty"`

	sorts sorts
}

// A run passes only if the checker had this many successful ops to judge.
const (
	minOK        = 10
	minOKPercent = 1
)

func (r *Result) judge() {
	if r.UnknownKeys > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the checker gave up on %d of %d keys", r.UnknownKeys, r.Keys))
	}
	if r.Ops.OK < minOK || 100*r.Ops.OK < minOKPercent*r.Ops.Invoke {
		r.Warnings = append(r.Warnings, fmt.Sprintf("only %d of %d client ops succeeded, so the checker had little to judge", r.Ops.OK, r.Ops.Invoke))
	}
	switch {
	case r.Finding != nil:
		r.Validity = Invalid
	case len(r.Warnings) > 0:
		r.Validity = Unknown
	default:
		r.Validity = Valid
	}
}

// CutShort records the error, if any, that ended the run early. Such a run is never valid.
func (r *Result) CutShort(err error) {
	if err == nil {
		return
	}
	r.Warnings = append(r.Warnings, "the run ended early: "+err.Error())
	if r.Validity != Invalid {
		r.Validity = Unknown
	}
}

// Verdict is the result as the engine takes it.
func (r Result) Verdict() nemesis.Verdict {
	verdict := nemesis.Verdict{Valid: edn.Bool(r.Validity == Valid), Warnings: r.Warnings}
	if r.Validity == Unknown {
		verdict.Valid = edn.Keyword("unknown")
	}
	if r.Finding != nil {
		verdict.Summary, verdict.Time, verdict.Evidence = r.Finding.Summary, r.Finding.Began, r.Finding.Evidence
		verdict.Crashed, verdict.Exact, verdict.Grounds, verdict.Others = r.Finding.Node, true, r.Finding.Grounds, r.sorts.others()
	}
	return verdict
}
