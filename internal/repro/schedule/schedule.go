// Package schedule is a fixed list of faults: made from a stored run, kept in an EDN file that people can edit,
// and played by the replay strategy. It always ends by healing. On the simulated cluster, a run's own schedule repeats it exactly.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/finding"
	"qnemesis/internal/strategy/replay"
	"qnemesis/nemesis"
)

// Schedule is the nemesis ops of one run.
type Schedule struct {
	// Finding and Signature say what it is meant to bring back, if that is known.
	Finding, Signature string
	// Target is the settings of a built-in target, or nil for a Jepsen test.
	Target edn.Value
	Seed   int64
	// Until is when the final healing begins.
	Until time.Duration
	// Patience is how long each strike waits for its event, if not replay.Patience.
	Patience time.Duration
	Ops      []Op
	// line finds an op in the file that the schedule came from, if it did.
	line func(position int) int
}

// Op is one op of a schedule, and Event is what a strike waits for.
type (
	Op    = replay.Op
	Event = replay.Event
)

// Harms reports whether an op is a fault, and not healing.
func Harms(op Op, test nemesis.Setup) bool { return op.Harms(fault.CatalogueOf(test)) }

// Undoes reports whether an op could be the healing of an earlier one.
func Undoes(op, earlier Op, test *fault.Catalogue) bool {
	if op.Offered || earlier.Offered {
		return op.Heals && earlier.Offered && !earlier.Heals
	}
	position := test.Position(earlier.F.Name())
	return position >= 0 && test.Undoes(op.F.Name(), position)
}

// Script is what the replay strategy is to play to a test, or an error if the test doesn't allow the schedule.
func (s Schedule) Script(test nemesis.Setup) (replay.Script, error) {
	s, err := s.Checked(test)
	return replay.Script{Ops: s.Ops, Until: s.Until, Patience: s.Patience}, err
}

func (s Schedule) patience() time.Duration { return cmp.Or(s.Patience, replay.Patience) }

// waits counts the strikes that hold up the rest until their events come.
func (s Schedule) waits() (count int) {
	for _, op := range s.Ops {
		if op.On != nil && !op.OnlyFreezes() {
			count++
		}
	}
	return count
}

// LongestWait is how far its strikes can put it back.
func (s Schedule) LongestWait() time.Duration { return time.Duration(s.waits()) * s.patience() }

// UsualWait is how long a replay's strikes are expected to wait for their events, all told.
const UsualWait = 15 * time.Second

// Impatient has the strikes share the usual wait. On a real system some of a run's events don't come again, and more once faults are dropped.
func (s Schedule) Impatient() Schedule {
	const least = 3 * time.Second
	if s.Patience = 0; s.waits() > 0 {
		s.Patience = max(least, (UsualWait / time.Duration(s.waits())).Truncate(time.Second))
	}
	return s
}

// IsFor reports whether a finding is the one that the schedule is meant to bring back. With no signature, any will do.
func (s Schedule) IsFor(found nemesis.Finding) bool {
	return s.Signature == "" || finding.Matches(found.Signature, s.Signature) || finding.Matches(found.Alias, s.Signature)
}

// Faults counts the ops that harm.
func (s Schedule) Faults(test nemesis.Setup) (n int) {
	catalogue := fault.CatalogueOf(test)
	for _, op := range s.Ops {
		if op.Harms(catalogue) {
			n++
		}
	}
	return n
}

// Of returns a run's ops up to until, from its steps.
func Of(test nemesis.Setup, steps []nemesis.Step, until time.Duration) (Schedule, error) {
	steps = slices.Clone(steps)
	slices.SortStableFunc(steps, func(a, b nemesis.Step) int { return cmp.Compare(a.Start, b.Start) })
	s := Schedule{Seed: test.Seed, Until: until}
	catalogue, last := fault.CatalogueOf(test), time.Duration(0)
	for _, step := range steps {
		if step.Start >= until || step.F == "" && step.Trigger == nil {
			continue
		}
		op, err := opOf(catalogue, step)
		if err != nil {
			return s, fmt.Errorf("step %d: %w", step.Number, err)
		}
		// An agent's clock may put an event before the op that armed its trigger.
		if !op.OnlyFreezes() {
			op.At = max(op.At, last)
			last = op.At
		}
		s.Ops = append(s.Ops, op)
	}
	slices.SortStableFunc(s.Ops, func(a, b Op) int { return cmp.Compare(a.At, b.At) })
	return s.Checked(test)
}

func opOf(test *fault.Catalogue, step nemesis.Step) (op Op, err error) {
	op.At = step.Start
	if firing := step.Trigger; firing != nil {
		op.At, op.On = min(firing.Time, step.Start), replay.EventOf(firing)
	}
	if step.F == "" {
		return op, nil
	}
	if op.F, err = edn.Parse([]byte(step.F)); err != nil || op.F.Kind != edn.KindVector {
		op.F = edn.Keyword(step.F)
	}
	if op.Value, err = edn.Parse([]byte(cmp.Or(step.Value, "nil"))); err != nil {
		return op, err
	}
	switch listed, undo := test.Fault(step.F), test.Undo(step.F); {
	case undo != nil:
		op.Value = undo.Value
	case listed == nil:
		op.Offered, op.Heals = true, step.Heals
	case len(listed.Values) == 0:
		op.Value = edn.Value{}
	default:
		op.Value = pinned(test, listed, op.Value, step)
	}
	return op, nil
}

// pinned replaces a spec such as :one by the nodes that it hit. The leader may
// differ in a replay, so :primaries stays.
func pinned(test *fault.Catalogue, listed *nemesis.Fault, value edn.Value, step nemesis.Step) edn.Value {
	if value.Kind != edn.KindKeyword && !value.IsZero() || value.Text == "all" || value.Text == Primaries {
		return value
	}
	hit := edn.Vector()
	for _, node := range step.Nodes {
		hit.Items = append(hit.Items, edn.String(node))
	}
	if result, err := edn.Parse([]byte(step.Result)); err == nil && listed.Effect == nemesis.Partition && len(result.Items) == 2 {
		hit = result.Items[1] // [:isolated grudge]
	}
	if test.Allows(listed, hit) {
		return hit
	}
	return value
}

// CountFaults is a number of faults, in words.
func CountFaults(n int) string { return english.Plural(n, "fault", "") }
