package schedule

import (
	"qnemesis/edn"
	"qnemesis/nemesis"
)

// Watcher is an engine that records a run and its findings, and chooses nothing.
type Watcher interface {
	AddOps(batch int64, ops []edn.Op) error
	AddEvents(batch int64, events nemesis.Events) error
	Next(nemesis.Request) (nemesis.Decision, error)
	Fire(nemesis.Firing) (nemesis.Strike, error)
}

// Watched drives a built-in target by a Player. The Watcher may be nil.
type Watched struct {
	*Player
	Watcher Watcher
}

// AddOps gives the history to both.
func (w Watched) AddOps(batch int64, ops []edn.Op) error {
	if w.Watcher != nil {
		if err := w.Watcher.AddOps(batch, ops); err != nil {
			return err
		}
	}
	return w.Player.AddOps(batch, ops)
}

// AddEvents is only for the Watcher.
func (w Watched) AddEvents(batch int64, events nemesis.Events) error {
	if w.Watcher == nil {
		return nil
	}
	return w.Watcher.AddEvents(batch, events)
}

// Next keeps the Watcher's time moving, and gives the Player's decision.
func (w Watched) Next(request nemesis.Request) (nemesis.Decision, error) {
	if w.Watcher != nil {
		if _, err := w.Watcher.Next(nemesis.Request{Time: request.Time, Offers: request.Offers}); err != nil {
			return nemesis.Decision{}, err
		}
	}
	return w.Player.Next(request)
}

// Fire gives the Watcher a firing that no op will carry, so that its freeze is on record.
func (w Watched) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	strike, err := w.Player.Fire(firing)
	if err != nil || strike.Decision != 0 || w.Watcher == nil {
		return strike, err
	}
	return w.Watcher.Fire(firing)
}
