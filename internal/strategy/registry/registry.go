// Package registry lists the strategies.
package registry

import (
	"cmp"
	"fmt"

	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/adaptive"
	"qnemesis/internal/strategy/jepsen"
	"qnemesis/internal/strategy/matched"
	"qnemesis/internal/strategy/paper"
	"qnemesis/internal/strategy/random"
	"qnemesis/internal/strategy/replay"
)

// all has the default first.
var all = []struct {
	name protocol.Strategy
	new  func() strategy.Strategy
}{
	{protocol.Adaptive, adaptive.New},
	{protocol.Paper, paper.New},
	{protocol.Random, random.New},
	{protocol.Jepsen, jepsen.New},
	{protocol.JepsenMatched, matched.New},
}

// Names lists the strategies that a test can ask for, the default first.
func Names() (names []protocol.Strategy) {
	for _, entry := range all {
		names = append(names, entry.name)
	}
	return names
}

// New returns one of Names that has learned nothing. The empty name is the default.
func New(name protocol.Strategy) (strategy.Strategy, error) {
	for _, entry := range all {
		if entry.name == cmp.Or(name, all[0].name) {
			return entry.new(), nil
		}
	}
	return nil, fmt.Errorf("unknown strategy %q; the strategies are %v", name, Names())
}

// ForStored is New for a campaign that has begun. A replay's runs have their schedules with them.
func ForStored(name protocol.Strategy) (strategy.Strategy, error) {
	if name == protocol.Replay {
		return replay.New(nil), nil
	}
	return New(name)
}
