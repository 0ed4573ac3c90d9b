// Package target holds what the built-in targets share: the register workload
// and its checker, the history, Jepsen's own schedule, and the driver that
// turns decisions into nemesis ops.
//
// Nothing here sleeps or reads a wall clock, so one code path serves virtual
// and real time. A target builds a Test, runs its clients on Test.Workload and
// one nemesis thread on Test.Driver, and ends with Test.Finish.
package target

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
	"qnemesis/nemesis"
)

// Chooser is the engine as a target sees it: a *nemesis.Run, a client of the
// server, or a schedule being replayed. It must not keep the slices it is given.
type Chooser interface {
	AddOps(batch int64, ops []edn.Op) error
	AddEvents(batch int64, e nemesis.Events) error
	Next(nemesis.Request) (nemesis.Decision, error)
	Fire(nemesis.Firing) (nemesis.Strike, error)
}

// AddEventsOfNodes gives a chooser a batch of each node's events: in one call if it has a method of this name.
func AddEventsOfNodes(chooser Chooser, batch int64, nodes []nemesis.Events) error {
	if together, ok := chooser.(interface {
		AddEventsOfNodes(int64, []nemesis.Events) error
	}); ok {
		return together.AddEventsOfNodes(batch, nodes)
	}
	for _, events := range nodes {
		if err := chooser.AddEvents(batch, events); err != nil {
			return err
		}
	}
	return nil
}

// Folds returns those of a chooser's campaign, but for the first few, if it has a method of this name.
func Folds(chooser Chooser, after int64) ([]protocol.Fold, error) {
	if keeper, ok := chooser.(interface {
		Folds(int64) ([]protocol.Fold, error)
	}); ok {
		return keeper.Folds(after)
	}
	return nil, nil
}

// Cluster is what the driver needs to know about the system under test.
type Cluster interface {
	// Primaries are the nodes that believe that they lead.
	Primaries() []string
	// Offers are the membership changes that are legal just now.
	Offers() []nemesis.Offer
	// FlushEvents sends the chooser all node events up to now.
	FlushEvents(now time.Duration) error
}

// Clock gives the time since the run began.
type Clock func() time.Duration

// DefaultInterval is Jepsen's mean time between the ops of one nemesis package.
const DefaultInterval = 10 * time.Second

// Recovery is how long clients carry on after the final healing.
const Recovery = 10 * time.Second

// Options are the settings of a run that every target takes.
type Options struct {
	Strategy nemesis.Strategy
	Seed     int64
	// Duration is how long faults are injected. Healing and Recovery follow.
	Duration time.Duration
	// FaultRate is the faults per minute that the matched strategies keep to.
	FaultRate float64
	// Interval is the interval of Jepsen's schedule; 0 is DefaultInterval.
	Interval time.Duration
	// StopAtFinding ends the run at its first finding.
	StopAtFinding bool
	// History receives history.edn. With nil, no history is kept.
	History io.Writer
}

// Validate reports what is wrong with the options.
func (o Options) Validate() error {
	switch {
	case o.Duration <= 0:
		return errors.New("the duration must be positive")
	case o.Interval < 0:
		return errors.New("the interval can't be negative")
	case !(o.FaultRate >= 0):
		return errors.New("the fault rate can't be negative")
	}
	return nil
}

// Setup describes a test of the given nodes with Jepsen's Faults.
func (o Options) Setup(name string, nodes []string, concurrency int) nemesis.Setup {
	return nemesis.Setup{
		Name: name, Nodes: nodes, Concurrency: concurrency, Faults: Faults(),
		Strategy: cmp.Or(o.Strategy, nemesis.Adaptive), Seed: o.Seed, FaultRate: o.FaultRate, Delay: cmp.Or(o.Interval, DefaultInterval),
	}
}

// Test is the parts of one run, wired together.
type Test struct {
	Workload *Workload
	Driver   *Driver
	history  *history
	options  Options
}

// NewTest starts a run. The setup is the one that the chooser was given.
func NewTest(o Options, setup nemesis.Setup, clock Clock, chooser Chooser, cluster Cluster) *Test {
	h := newHistory(clock, o.History)
	return &Test{
		Workload: newWorkload(h, setup.Concurrency, o.Seed),
		Driver:   newDriver(h, o, setup, chooser, cluster),
		history:  h,
		options:  o,
	}
}

// Crashed records that a node ended by itself. The evidence's first line should say why.
func (t *Test) Crashed(node, evidence string) {
	summary, _, _ := strings.Cut(evidence, "\n")
	t.history.found(Finding{Kind: Crash, Node: node, Summary: summary, Evidence: evidence})
}

// Stopped reports whether the run has its finding and was asked to stop there.
func (t *Test) Stopped() bool { return t.options.StopAtFinding && t.history.hasFinding.Load() }

// Finish checks the keys that are still in use, sends the chooser the rest of
// the history, and gives the result. Clients and the nemesis must have stopped;
// their unfinished ops complete as indeterminate.
func (t *Test) Finish() (Result, error) {
	t.Workload.finish()
	now, err := t.Driver.flush()
	result := t.history.result
	result.Elapsed = now
	result.Keys, result.UnknownKeys = t.Workload.checked, t.Workload.unknown
	result.judge()
	return result, errors.Join(err, t.history.close())
}

// Rand returns the named stream of a seed's random numbers. Streams are
// independent, so that drawing from one never changes another.
func Rand(seed int64, stream string) *rand.Rand {
	var key [32]byte
	for i := range 8 {
		key[i] = byte(seed >> (8 * i))
	}
	copy(key[8:], stream)
	mixed := rand.NewChaCha8(key)
	return rand.New(rand.NewPCG(mixed.Uint64(), mixed.Uint64()))
}
