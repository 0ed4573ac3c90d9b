package target

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// Action is a nemesis op that has been invoked, for the target to carry out.
type Action struct {
	F     string
	Value edn.Value
	// Decision is the decision that the op carries out, or 0.
	Decision int64
	// Trigger is the firing that the op strikes at, if any.
	Trigger *nemesis.Firing
	// Nodes are the targets of a kill, start, pause, resume or membership change.
	Nodes []string
	// Grudge is what a StartPartition adds to the partitions in force.
	Grudge Grudge
}

// Turn is what the nemesis thread does next: carry out Action and call
// Complete, or wait until Wake, or, when Done, stop.
type Turn struct {
	Action *Action
	Wake   time.Duration
	// Done says that the time is up and the final healing is over.
	Done bool
}

const (
	// idleWait is the wait after a decision that names no time in the future.
	idleWait = 100 * time.Millisecond
	// finalRounds bounds the attempts at healing what only offers can heal.
	finalRounds = 10
	// electionWait lets a healed cluster find the leader that offers depend on.
	electionWait = 3 * time.Second
)

// Driver is the logic of the one nemesis thread. It is not safe for concurrent use.
type Driver struct {
	history  *history
	chooser  Chooser
	cluster  Cluster
	setup    nemesis.Setup
	end      time.Duration
	schedule *schedule // nil when the chooser chooses
	batch    int64
	triggers []nemesis.Trigger
	// undone and rejoined count the ops of the final healing.
	undone, rejoined int
	rejoinAt         time.Duration
}

func newDriver(h *history, o Options, setup nemesis.Setup, chooser Chooser, cluster Cluster) *Driver {
	d := &Driver{history: h, chooser: chooser, cluster: cluster, setup: setup, end: o.Duration}
	if setup.Strategy.Watches() {
		d.schedule = newSchedule(setup, cmp.Or(o.Interval, DefaultInterval))
	}
	return d
}

// Triggers are the triggers that the last decision armed.
func (d *Driver) Triggers() []nemesis.Trigger { return d.triggers }

// Next gives the nemesis thread its turn. Call it at the start, at Turn.Wake,
// after Complete, and after a Fire that gave a strike; never during an Action.
func (d *Driver) Next() (Turn, error) {
	now, err := d.flush()
	if err != nil {
		return Turn{}, err
	}
	offers := d.cluster.Offers()
	if now >= d.end {
		d.triggers = nil
		return d.finalTurn(now, offers)
	}
	decision, err := d.chooser.Next(nemesis.Request{Time: now, Offers: offers})
	if err != nil {
		return Turn{}, fmt.Errorf("asking for the next fault: %w", err)
	}
	d.triggers = decision.Triggers
	action, wake := d.choose(decision, now, offers)
	if action != nil {
		return d.invoke(action, now)
	}
	return Turn{Wake: min(wake, d.end)}, nil
}

func (d *Driver) choose(decision nemesis.Decision, now time.Duration, offers []nemesis.Offer) (*Action, time.Duration) {
	wait := decision.WaitUntil
	if wait <= now {
		wait = now + idleWait
	}
	switch op := decision.Op; {
	case d.schedule != nil:
		d.schedule.advance(now, decision.Speed)
		action, due := d.schedule.next(offers)
		return action, min(due, wait)
	case op == nil:
		return nil, wait
	case decision.At != nil && *decision.At > now:
		return nil, *decision.At
	default:
		return &Action{F: op.F.Name(), Value: *cmp.Or(op.Value, &edn.Value{}), Decision: op.Decision, Trigger: op.Trigger}, now
	}
}

// finalTurn is Jepsen's final generator: every undo, then the healing offers.
func (d *Driver) finalTurn(now time.Duration, offers []nemesis.Offer) (Turn, error) {
	for d.undone < len(d.setup.Faults) {
		undo := d.setup.Faults[d.undone].Undo
		d.undone++
		if undo != nil {
			return d.invoke(&Action{F: undo.F.Name(), Value: undo.Value}, now)
		}
	}
	d.rejoinAt = cmp.Or(d.rejoinAt, now+electionWait)
	if len(d.setup.Healing) > 0 && now < d.rejoinAt {
		return Turn{Wake: d.rejoinAt}, nil
	}
	i := slices.IndexFunc(offers, func(o nemesis.Offer) bool { return o.Heals })
	if i < 0 || d.rejoined == finalRounds {
		return Turn{Done: true}, nil
	}
	d.rejoined++
	return d.invoke(&Action{F: offers[i].F.Name(), Value: offers[i].Value}, now)
}

func (d *Driver) invoke(a *Action, now time.Duration) (Turn, error) {
	if err := d.resolve(a, now); err != nil {
		return Turn{}, fmt.Errorf("nemesis op :%s: %w", a.F, err)
	}
	d.record(a, a.Value, "")
	return Turn{Action: a}, nil
}

// resolve finds an action's targets. They depend only on the seed and the time,
// so dropping one op from a schedule doesn't change the targets of the rest.
func (d *Driver) resolve(a *Action, now time.Duration) (err error) {
	t := targeter{all: d.setup.Nodes, primaries: d.cluster.Primaries, rand: Rand(d.setup.Seed^int64(now), "targets")}
	switch a.F {
	case Kill, PowerLoss, Start, Pause, Resume:
		a.Nodes, err = t.nodes(a.Value)
	case RemoveNode, AddNode:
		a.Nodes, err = t.named(edn.Vector(a.Value))
	case StartPartition:
		a.Grudge, err = t.grudge(a.Value)
	default:
		if !d.heals(a) && !slices.ContainsFunc(d.setup.Faults, func(f nemesis.Fault) bool { return f.F.Name() == a.F }) {
			err = fmt.Errorf("the test %q has no such fault", d.setup.Name)
		}
	}
	return err
}

// Complete records the end of an action, and its error if it failed.
func (d *Driver) Complete(a *Action, err error) {
	if err != nil {
		d.record(a, a.Value, err.Error())
		return
	}
	d.record(a, a.outcome(), "")
	if !d.heals(a) {
		d.history.countFault()
	}
}

func (d *Driver) heals(a *Action) bool {
	return a.F == AddNode || slices.ContainsFunc(d.setup.Faults, func(f nemesis.Fault) bool {
		return f.Undo != nil && f.Undo.F.Name() == a.F
	})
}

func (d *Driver) record(a *Action, value edn.Value, problem string) {
	op := edn.Op{Type: edn.Info, Process: edn.Nemesis, F: a.F, Value: value, Decision: a.Decision}
	d.history.addStrike(op, value.String, problem, a.Trigger)
}

// flush sends the chooser every op and event up to the time that it returns.
func (d *Driver) flush() (time.Duration, error) {
	now, ops := d.history.take()
	if len(ops) > 0 {
		if err := d.chooser.AddOps(d.batch, ops); err != nil {
			return now, fmt.Errorf("sending the history: %w", err)
		}
		d.batch++
	}
	if err := d.cluster.FlushEvents(now); err != nil {
		return now, fmt.Errorf("sending node events: %w", err)
	}
	return now, nil
}

var nodeOutcomes = map[string]string{Kill: "killed", PowerLoss: "powered-off", Start: "started", Pause: "paused", Resume: "resumed"}

// outcome is the value of the action's completion, as Jepsen writes it.
func (a *Action) outcome() edn.Value {
	var items []edn.Value
	switch a.F {
	case Kill, PowerLoss, Start, Pause, Resume:
		for _, node := range slices.Sorted(slices.Values(a.Nodes)) {
			items = append(items, edn.String(node), edn.Keyword(nodeOutcomes[a.F]))
		}
		return edn.Map(items...)
	case StartPartition:
		return edn.Vector(edn.Keyword("isolated"), a.Grudge.Value())
	case StopPartition:
		return edn.Keyword("network-healed")
	}
	return a.Value
}

// Value is the grudge as Jepsen writes it: a map of nodes to sets of nodes.
func (g Grudge) Value() edn.Value {
	var items []edn.Value
	for _, node := range slices.Sorted(maps.Keys(g)) {
		var dropped []edn.Value
		for _, other := range g[node] {
			dropped = append(dropped, edn.String(other))
		}
		items = append(items, edn.String(node), edn.Set(dropped...))
	}
	return edn.Map(items...)
}
