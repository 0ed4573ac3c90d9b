package engine

import (
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// A finding lists listedOps ops. A checker may date one hours back, so many more are kept.
const (
	listedOps = 24
	keptOps   = 1 << 16
)

// revisable leaves room for other ops among the faults that may turn out not to have landed.
const revisable = 2 * fault.MaxTrials

// steps is a run's step in progress, its triggers, and the record of its steps so far.
type steps struct {
	Current strategy.Progress  `cbor:"current"`
	Episode int                `cbor:"episode"`
	Armed   []protocol.Trigger `cbor:"armed"`
	Pending *strategy.Pending  `cbor:"pending"`
	// LastDecision and LastTrigger are the highest ids so far.
	LastDecision int64 `cbor:"last-decision"`
	LastTrigger  int64 `cbor:"last-trigger"`

	Count   int       `cbor:"count"`
	Strikes int64     `cbor:"strikes"`
	Ops     []opStart `cbor:"ops"`
	// Closed and Revised wait to be drained. Latest are the last steps with an op, which may yet be revised.
	Closed  []protocol.Step `cbor:"closed"`
	Revised []protocol.Step `cbor:"revised"`
	Latest  []protocol.Step `cbor:"latest"`

	// recall is set during Recall.
	recall *recall
}

type opStart struct {
	Number int           `cbor:"1,keyasint"`
	Start  time.Duration `cbor:"2,keyasint"`
}

// number gives a proposal its decision and its time, unless it has had them.
func (s *steps) number(op *fault.Proposal, now time.Duration) {
	if op.Decision == 0 {
		op.Decision = s.LastDecision + 1
	}
	if op.At == 0 {
		op.At = now
	}
	s.LastDecision = max(s.LastDecision, op.Decision)
}

func (s *steps) begin(step *strategy.Step, now time.Duration) {
	s.Episode = step.Episode
	s.Current = strategy.Progress{
		Phase: strategy.Observing, Op: step.Op, Unscored: step.Unscored,
		Record: protocol.Step{Start: now, Completed: now, Why: step.Why, Trigger: step.Trigger},
	}
	if step.Op != nil {
		s.Current.Phase = strategy.Proposed
		s.number(step.Op, now)
	}
}

func (s *steps) isRunning(op fault.Outcome) bool {
	return s.Current.Phase == strategy.Running && op.Decision == s.Current.Op.Decision
}

// triggerOf returns the event that an op which is ending struck at, or nil.
func (s *steps) triggerOf(op fault.Outcome) *protocol.Firing {
	if !s.isRunning(op) {
		return nil
	}
	return s.Current.Record.Trigger
}

// complete takes any op that has ended, and reports whether it was the step's.
func (s *steps) complete(op fault.Outcome, nodes []string) (planned bool) {
	record := protocol.Step{
		Start: op.Invoked, Completed: op.Completed, Decision: op.Decision, F: op.F, Value: op.Value.String(),
		Result: op.Result.String(), Nodes: nodes, Heals: op.Harmless, Ineffective: op.Ineffective && !op.Harmless,
	}
	record.Failed = op.Failed || record.Ineffective
	if op.Late {
		s.revise(op.F, op.Invoked, func(step *protocol.Step) {
			step.Completed, step.End, step.Result, step.Nodes = op.Completed, max(step.End, op.Completed), record.Result, nodes
			step.Failed, step.Ineffective = record.Failed, record.Ineffective
		})
		return false
	}
	step := &s.Current
	if !s.isRunning(op) {
		record.Why, record.End = "the test's own generator", op.Completed
		if op.Decision != 0 {
			record.Why = "an earlier decision"
		}
		s.add(record)
		return false
	}
	record.Why, record.Trigger = step.Record.Why, step.Record.Trigger
	step.Phase, step.Record = strategy.Observing, record
	if record.Trigger != nil && !record.Failed {
		s.Strikes++
	}
	return true
}

// close puts the step on record.
func (s *steps) close(end time.Duration, reward float64) {
	s.Current.Record.End, s.Current.Record.Reward = end, reward
	s.add(s.Current.Record)
	s.Current = strategy.Progress{}
}

func (s *steps) add(record protocol.Step) {
	record.Number, record.Episode = s.Count, s.Episode
	stored := false
	if s.recall != nil {
		var number int
		if number, stored = s.recall.stored[keyOf(record)]; stored {
			record.Number = number
		}
	}
	if !stored {
		s.Count, s.Closed = s.Count+1, append(s.Closed, record)
	}
	if record.F != "" {
		s.Ops = append(s.Ops[max(0, len(s.Ops)+1-keptOps):], opStart{record.Number, record.Start})
	}
	if record.F != "" && (!record.Heals || record.Failed) {
		s.Latest = append(s.Latest[max(0, len(s.Latest)+1-revisable):], record)
	}
}

// revise changes the record of an op, wherever that has got to.
func (s *steps) revise(f string, start time.Duration, change func(*protocol.Step)) {
	isOp := func(step protocol.Step) bool { return step.F == f && step.Start == start }
	apply := func(step *protocol.Step) {
		failed := step.Failed
		if change(step); step.Trigger != nil && failed != step.Failed {
			s.Strikes += map[bool]int64{true: 1, false: -1}[failed]
		}
	}
	if isOp(s.Current.Record) {
		apply(&s.Current.Record)
		return
	}
	at := slices.IndexFunc(s.Latest, isOp)
	if at < 0 {
		return
	}
	apply(&s.Latest[at])
	if i := slices.IndexFunc(s.Closed, isOp); i >= 0 {
		s.Closed[i] = s.Latest[at]
	} else {
		s.Revised = append(s.Revised, s.Latest[at])
	}
}

// addIdleFreeze keeps a freeze on record although no op in the history carries it.
func (s *steps) addIdleFreeze(firing protocol.Firing) {
	if firing.Frozen {
		s.addFreeze(firing, "frozen, and released without a strike")
	}
}

func (s *steps) addFreeze(firing protocol.Firing, why string) {
	s.add(protocol.Step{Start: firing.Time, Completed: firing.Time, End: firing.Time, Nodes: []string{firing.Node}, Trigger: &firing, Why: why})
}

func (s *steps) arm(triggers []protocol.Trigger) {
	s.Armed = triggers
	for _, trigger := range triggers {
		s.LastTrigger = max(s.LastTrigger, trigger.ID)
	}
}

func (s *steps) disarm() { s.Armed, s.Pending = nil, nil }

// abandonStrike gives up the strike that was promised, if there is one.
func (s *steps) abandonStrike() {
	if s.Pending != nil {
		s.addIdleFreeze(s.Pending.Firing)
		s.Pending = nil
	}
}

// unrecordedBy reports whether a step that had begun by a time is still to be put on record.
func (s *steps) unrecordedBy(t time.Duration) bool {
	return (s.Current.Phase == strategy.Running || s.Current.Phase == strategy.Observing) && s.Current.Record.Start <= t
}

// opsBefore returns the numbers of the last steps that had an op by a time.
func (s *steps) opsBefore(t time.Duration) (numbers []int) {
	for _, op := range s.Ops {
		if op.Start <= t {
			numbers = append(numbers, op.Number)
		}
	}
	return slices.Clone(numbers[max(0, len(numbers)-listedOps):])
}
