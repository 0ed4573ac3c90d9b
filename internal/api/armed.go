package api

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"qnemesis/nemesis"
)

const (
	// longPoll is how long a request for the triggers waits for them to change.
	longPoll = time.Second
	// armingPatience bounds the wait for an agent that has died since it last asked.
	armingPatience = 200 * time.Millisecond
)

// ArmedSet publishes a run's armed triggers, so that agents wait on it and not on the campaign.
type ArmedSet struct {
	mu      sync.Mutex
	current Armed
	changed chan struct{}
	// waiting counts the requests that wait for a change. An agent asks again once it has armed
	// what it was told, so behind counts those that haven't yet, and caughtUp closes when they all have.
	waiting, behind int
	caughtUp        chan struct{}
}

// NewArmedSet counts versions up from the time, so that they don't repeat after a restart.
func NewArmedSet() *ArmedSet {
	return &ArmedSet{
		current: Armed{Version: time.Now().UnixMicro(), Triggers: []nemesis.Trigger{}},
		changed: make(chan struct{}),
	}
}

// Set replaces the triggers. The version changes only if they do.
func (a *ArmedSet) Set(triggers []nemesis.Trigger) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.EqualFunc(triggers, a.current.Triggers, func(x, y nemesis.Trigger) bool { return reflect.DeepEqual(x, y) }) {
		return
	}
	copies := append([]nemesis.Trigger{}, triggers...)
	for i := range copies {
		copies[i].Nodes = slices.Clone(copies[i].Nodes)
	}
	a.current = Armed{Version: a.current.Version + 1, Triggers: copies}
	close(a.changed)
	a.changed = make(chan struct{})
	if a.behind == 0 && a.waiting > 0 {
		a.caughtUp = make(chan struct{})
	}
	a.waiting, a.behind = 0, a.behind+a.waiting
}

// AwaitArming returns once the agents have the triggers, so that none misses an event which an op brings about at once.
func (a *ArmedSet) AwaitArming() {
	a.mu.Lock()
	behind, caughtUp := a.behind, a.caughtUp
	a.mu.Unlock()
	if behind == 0 {
		return
	}
	select {
	case <-caughtUp:
	case <-time.After(armingPatience):
		a.mu.Lock()
		defer a.mu.Unlock()
		a.catchUp(a.behind)
	}
}

func (a *ArmedSet) catchUp(agents int) {
	if a.behind > 0 && a.behind == agents {
		close(a.caughtUp)
	}
	a.behind = max(0, a.behind-agents)
}

// After returns the set once its version differs from the given one, or after a while, or when ctx or closing ends.
func (a *ArmedSet) After(ctx context.Context, version int64, closing <-chan struct{}) Armed {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current.Version != version {
		return a.current
	}
	changed := a.changed
	a.waiting++
	a.catchUp(1)
	a.mu.Unlock()
	select {
	case <-changed:
	case <-time.After(longPoll):
	case <-ctx.Done():
	case <-closing:
	}
	if a.mu.Lock(); a.current.Version == version {
		a.waiting--
	}
	return a.current
}
