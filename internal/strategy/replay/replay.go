// Package replay is the strategy that plays a fixed list of ops, in order. When
// one has to wait for its event or its offer, the rest are put back by as much.
package replay

import (
	"sync"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// Patience is how long a strike waits for its event before it goes ahead without.
const Patience = 30 * time.Second

var params = struct {
	// poll is how soon to look again for what the test may bring at any time.
	poll time.Duration
	// lookahead arms a trigger along with the op before it, as its event may come while that op runs.
	lookahead time.Duration
	// offerPatience is how long an op waits to be offered before it is skipped.
	offerPatience time.Duration
	// redrawPatience is how long the test has to offer the preferred value, before another will do.
	redrawPatience time.Duration
}{poll: 100 * time.Millisecond, lookahead: time.Second, offerPatience: 5 * time.Second, redrawPatience: 300 * time.Millisecond}

// Script is what one run plays.
type Script struct {
	Ops []Op `cbor:"ops"`
	// Until is when offered faults that are still in force are healed.
	Until time.Duration `cbor:"until"`
	// Patience, if it is set, takes the place of the usual one.
	Patience time.Duration `cbor:"patience,omitempty"`
}

// Op is one nemesis op. With no F, it is only a freeze at On, released at once.
type Op struct {
	// At is when the op runs, or from when it waits for On.
	At    time.Duration `cbor:"at"`
	F     edn.Value     `cbor:"f"`
	Value edn.Value     `cbor:"value"`
	// Offered ops are outside the test's catalogue, and run only while it offers them.
	Offered bool `cbor:"offered"`
	// Heals marks an offered op that heals. The catalogue tells that of the others.
	Heals bool   `cbor:"heals"`
	On    *Event `cbor:"on"`
}

// Event is what a strike waits for.
type Event struct {
	Kind string `cbor:"kind"`
	// Node is empty for any node.
	Node   string `cbor:"node"`
	Freeze bool   `cbor:"freeze"`
	// After, if given, is a kind that must have happened on the same node, at most Within before.
	After  string        `cbor:"after,omitempty"`
	Within time.Duration `cbor:"within,omitempty"`
}

// EventOf is what to wait for, in order to strike as at a firing.
func EventOf(f *protocol.Firing) *Event {
	return &Event{Kind: f.Kind, Node: f.Node, Freeze: f.Frozen, After: f.After, Within: f.Within}
}

// OnlyFreezes reports whether the op is a freeze with no strike.
func (o Op) OnlyFreezes() bool { return o.F.IsZero() }

// Harms reports whether the op is a fault, and not healing.
func (o Op) Harms(test *fault.Catalogue) bool {
	return !o.OnlyFreezes() && !o.Heals && test.Undo(o.F.Name()) == nil
}

// Strategy gives each run a Player.
type Strategy struct {
	strategy.Forgetful
	scriptFor func(protocol.Setup) (Script, error)

	// mu lets another goroutine collect the players of runs that have finished.
	mu      sync.Mutex
	players map[string]*Player
}

// New returns a strategy that plays what scriptFor gives for each test. With nil, it only carries on runs that were saved.
func New(scriptFor func(protocol.Setup) (Script, error)) *Strategy {
	return &Strategy{scriptFor: scriptFor, players: map[string]*Player{}}
}

// Join refuses a run if there is no script for its test.
func (s *Strategy) Join(v strategy.View) (strategy.Planner, error) {
	var script Script
	if s.scriptFor != nil {
		var err error
		if script, err = s.scriptFor(*v.Setup()); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.players[v.ID()] = newPlayer(script, v.Faults().Condition().Catalogue, v.Setup().Triggers)
	return s.players[v.ID()], nil
}

// Player returns a run's player, or nil.
func (s *Strategy) Player(run string) *Player {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.players[run]
}
