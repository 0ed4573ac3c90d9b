package api

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"qnemesis/nemesis"
)

// longPoll is how long a request for the triggers waits for them to change.
const longPoll = time.Second

// ArmedSet publishes a run's armed triggers, so that agents wait on it and not on the campaign.
type ArmedSet struct {
	mu      sync.Mutex
	current Armed
	changed chan struct{}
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
}

// get returns the set, and a channel that closes when it changes.
func (a *ArmedSet) get() (Armed, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.current, a.changed
}

// After returns the set once its version differs from the given one, or after a while, or when ctx or closing ends.
func (a *ArmedSet) After(ctx context.Context, version int64, closing <-chan struct{}) Armed {
	armed, changed := a.get()
	if armed.Version == version {
		select {
		case <-changed:
		case <-time.After(longPoll):
		case <-ctx.Done():
		case <-closing:
		}
		armed, _ = a.get()
	}
	return armed
}
