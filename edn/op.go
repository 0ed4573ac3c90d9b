package edn

import "time"

// OpType is an op's :type.
type OpType uint8

// The types of op in a Jepsen history.
const (
	Invoke OpType = iota
	OK
	Fail
	Info
)

func (t OpType) String() string { return [...]string{"invoke", "ok", "fail", "info"}[t] }

// Processes that aren't numbered clients.
const (
	Nemesis      int64 = -1
	OtherProcess int64 = -2
)

// Absent is the Index or Time of an op that has none.
const Absent = -1

// Op is the part of a history op that qnemesis uses.
type Op struct {
	Index   int64
	Time    time.Duration
	Type    OpType
	Process int64
	// F is the Name of the op's :f.
	F string
	// Value is read only for nemesis ops; a client's value is skipped.
	Value Value
	// Decision is the decision that a nemesis op carries out, or 0.
	Decision int64
	// Errored says that the op has an :error or an :exception.
	Errored bool
}
