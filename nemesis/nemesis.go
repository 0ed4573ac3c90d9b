// Package nemesis is the engine that chooses faults: a Campaign learns, and
// each Run of it turns a test's history and node events into decisions.
//
// The engine is pure. It has no clock, goroutine or I/O, time arrives with the
// input, and the same seed and inputs give the same decisions. Rejected input
// changes nothing.
package nemesis

import (
	"cmp"
	"io"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/strategy/registry"
)

// ErrFinished rejects input for a run that has its verdict.
var ErrFinished = engine.ErrFinished

// Strategies lists the strategies, the default first.
func Strategies() []Strategy { return registry.Names() }

// Campaign is what the runs of one test and strategy have learned, and those
// of them that are still open. It and its runs need one owner: they are not
// safe for concurrent use.
type Campaign engine.Campaign

// NewCampaign returns a campaign that has learned nothing. The empty strategy is Adaptive.
func NewCampaign(strategy Strategy) (*Campaign, error) {
	strategy = cmp.Or(strategy, Adaptive)
	fresh, err := registry.New(strategy)
	if err != nil {
		return nil, err
	}
	return (*Campaign)(engine.NewCampaign(strategy, fresh)), nil
}

// LoadCampaign reads what Save wrote, in this or any earlier version. The runs carry on as they would have.
func LoadCampaign(source io.Reader) (*Campaign, error) {
	campaign, err := engine.LoadCampaign(source, registry.ForStored)
	return (*Campaign)(campaign), err
}

// Save writes what has been learned, and the open runs.
func (c *Campaign) Save(w io.Writer) error { return (*engine.Campaign)(c).Save(w) }

// Start opens a run. Its chance depends on the setup's seed and on how many runs came before it.
func (c *Campaign) Start(id string, setup Setup) (*Run, error) {
	run, err := (*engine.Campaign)(c).Start(id, setup)
	return (*Run)(run), err
}

// Run returns an open run, or nil.
func (c *Campaign) Run(id string) *Run { return (*Run)((*engine.Campaign)(c).Run(id)) }

// Run is one test, from setup to verdict.
type Run engine.Run

// AddOps takes a batch of the history, in its order. A repeated batch is ignored.
func (r *Run) AddOps(batch int64, ops []edn.Op) error { return (*engine.Run)(r).AddOps(batch, ops) }

// AddEvents takes a batch of one node's events. A repeated batch is ignored.
func (r *Run) AddEvents(batch int64, events Events) error {
	return (*engine.Run)(r).AddEvents(batch, events)
}

// Next returns the next fault, or when to ask again. It gives the same decision
// until an op that carries it appears in the history, or the request declines it.
func (r *Run) Next(request Request) (Decision, error) { return (*engine.Run)(r).Next(request) }

// Triggers returns the triggers that are armed now.
func (r *Run) Triggers() []Trigger { return (*engine.Run)(r).Triggers() }

// Fire takes the news that a trigger's event happened. If the trigger is still
// armed, its strike is the next decision, and the others are disarmed.
func (r *Run) Fire(firing Firing) (Strike, error) { return (*engine.Run)(r).Fire(firing) }

// Finish closes the run with its checker's verdict.
func (r *Run) Finish(verdict Verdict) error { return (*engine.Run)(r).Finish(verdict) }

// Drain returns the records that have closed since it was last called.
func (r *Run) Drain() Records { return (*engine.Run)(r).Drain() }

// Document returns the results so far. It shares nothing that the run will change.
func (r *Run) Document() Document { return (*engine.Run)(r).Document() }
