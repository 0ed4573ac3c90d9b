// Package jepsen is the strategy that leaves the faults to the test's own generator.
package jepsen

import (
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

type watcher struct {
	strategy.Forgetful
	strategy.Unarmed
}

// New returns the strategy.
func New() strategy.Strategy { return watcher{} }

func (w watcher) Join(strategy.View) (strategy.Planner, error) { return w, nil }

func (watcher) Plan(v strategy.View, _ protocol.Request) strategy.Plan {
	return strategy.Plan{Wake: v.Now() + protocol.WindowLength}
}

func (watcher) Observe(strategy.View, strategy.News) {}
