package server

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"qnemesis/internal/api"
	"qnemesis/nemesis"
)

// armedSet publishes a run's armed triggers, so that agents wait on it and not on the campaign.
type armedSet struct {
	mu      sync.Mutex
	current api.Armed
	changed chan struct{}
}

// newArmedSet counts versions up from the time, so that they don't repeat after a restart.
func newArmedSet() *armedSet {
	return &armedSet{
		current: api.Armed{Version: time.Now().UnixMicro(), Triggers: []nemesis.Trigger{}},
		changed: make(chan struct{}),
	}
}

func (a *armedSet) set(triggers []nemesis.Trigger) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.EqualFunc(triggers, a.current.Triggers, func(x, y nemesis.Trigger) bool { return reflect.DeepEqual(x, y) }) {
		return
	}
	copies := append([]nemesis.Trigger{}, triggers...)
	for i := range copies {
		copies[i].Nodes = slices.Clone(copies[i].Nodes)
	}
	a.current = api.Armed{Version: a.current.Version + 1, Triggers: copies}
	close(a.changed)
	a.changed = make(chan struct{})
}

// get returns the set, and a channel that closes when it changes.
func (a *armedSet) get() (api.Armed, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.current, a.changed
}
