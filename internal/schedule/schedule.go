// Package schedule is a fixed list of faults: made from a stored run, kept in
// an EDN file that people can edit, and played in place of the engine.
//
// A Player never gives an op that the test doesn't allow, and always ends by
// healing. On the simulated cluster, a run's own schedule repeats it exactly.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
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
	Ops   []Op
}

// Op is one nemesis op. With no F, it is only a freeze at On, released at once.
type Op struct {
	// At is when the op runs, or from when it waits for On.
	At       time.Duration
	F, Value edn.Value
	// Offered ops are outside the test's catalogue, and run only while it offers them.
	Offered bool
	// Heals marks an offered op that heals. The catalogue tells that of the others.
	Heals bool
	On    *Event
	// line finds the op in its file, if it came from one.
	line func() int
}

// Event is what a strike waits for.
type Event struct {
	Kind string
	// Node is empty for any node.
	Node   string
	Freeze bool
}

func (o Op) onlyFreezes() bool { return o.F.IsZero() }

// Harms reports whether the op is a fault, and not healing.
func (o Op) Harms(test nemesis.Setup) bool {
	return !o.onlyFreezes() && !o.Heals && undoNamed(test, o.F) == nil
}

// Undoes reports whether the op could be the healing of an earlier one.
func (o Op) Undoes(earlier Op, test nemesis.Setup) bool {
	if o.Offered || earlier.Offered {
		return o.Heals && earlier.Offered && !earlier.Heals
	}
	fault := faultNamed(test, earlier.F)
	return fault != nil && fault.Undo != nil && fault.Undo.F.Name() == o.F.Name()
}

// Faults counts the ops that harm.
func (s Schedule) Faults(test nemesis.Setup) (n int) {
	for _, op := range s.Ops {
		if op.Harms(test) {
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
	var last time.Duration
	for _, step := range steps {
		if step.Start >= until || step.F == "" && step.Trigger == nil {
			continue
		}
		op, err := opOf(test, step)
		if err != nil {
			return s, fmt.Errorf("step %d: %w", step.Number, err)
		}
		// An agent's clock may put an event before the op that armed its trigger.
		if !op.onlyFreezes() {
			op.At = max(op.At, last)
			last = op.At
		}
		s.Ops = append(s.Ops, op)
	}
	slices.SortStableFunc(s.Ops, func(a, b Op) int { return cmp.Compare(a.At, b.At) })
	return s.Checked(test)
}

func opOf(test nemesis.Setup, step nemesis.Step) (op Op, err error) {
	op.At = step.Start
	if firing := step.Trigger; firing != nil {
		op.At, op.On = min(firing.Time, step.Start), &Event{firing.Kind, firing.Node, firing.Frozen}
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
	switch fault, undo := faultNamed(test, op.F), undoNamed(test, op.F); {
	case undo != nil:
		op.Value = undo.Value
	case fault == nil:
		op.Offered, op.Heals = true, step.Heals
	case len(fault.Values) == 0:
		op.Value = edn.Value{}
	default:
		op.Value = pinned(test, fault, op.Value, step)
	}
	return op, nil
}

// pinned replaces a spec such as :one by the nodes that it hit. The leader may
// differ in a replay, so :primaries stays.
func pinned(test nemesis.Setup, fault *nemesis.Fault, value edn.Value, step nemesis.Step) edn.Value {
	if value.Kind != edn.KindKeyword && !value.IsZero() || value.Text == "all" || value.Text == primaries {
		return value
	}
	hit := edn.Vector()
	for _, node := range step.Nodes {
		hit.Items = append(hit.Items, edn.String(node))
	}
	if result, err := edn.Parse([]byte(step.Result)); err == nil && fault.Does() == nemesis.Partition && len(result.Items) == 2 {
		hit = result.Items[1] // [:isolated grudge]
	}
	if allows(test, fault, hit) {
		return hit
	}
	return value
}
