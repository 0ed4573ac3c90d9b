package agent

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/client"
	"qnemesis/nemesis"
)

// freezer sets traps in the kernel, which can freeze a process, for the kinds that it gives.
type freezer interface {
	Arm(observe.Trap) bool
	Disarm(kind string)
	// Note and Last share the kinds' pasts, since a trap or a trigger may depend on one from the other side.
	Note(kind string, at time.Duration)
	Last(kind string) time.Duration
}

const (
	// untilStruck holds a freeze for as long as is allowed. The kill or pause, when it comes, ends it.
	untilStruck = time.Duration(math.MaxInt64)
	// fireTimeout bounds a freeze whose firing gets no answer.
	fireTimeout = 2 * time.Second
	// maxListedMisses leaves room for other problems in a long run.
	maxListedMisses = 16
)

// triggers tells the server when an event that it has armed happens.
type triggers struct {
	run    *client.Run
	node   string
	clock  *clock
	sink   observe.Sink
	firing sync.WaitGroup
	misses atomic.Int64

	mu      sync.Mutex
	freezer freezer // or nil
	armed   map[string]armedTrigger
	// last is when each kind last happened. The sources bound their kinds.
	last map[string]time.Duration
	// fired holds the triggers that have fired, for as long as the server lists them.
	fired []int64
	// lastFreezing is the trigger that each kind was last armed to freeze for.
	lastFreezing map[string]int64
}

type armedTrigger struct {
	observe.Trap
	id    int64
	since time.Duration
	// trapped says that the freezer picks the event.
	trapped bool
}

// follow keeps the triggers as the server has them, until ctx ends.
func (t *triggers) follow(ctx context.Context, freezer freezer) {
	t.mu.Lock()
	t.freezer, t.lastFreezing = freezer, map[string]int64{}
	t.mu.Unlock()
	select {
	case <-t.clock.known:
	case <-ctx.Done():
	}
	for version := int64(0); ctx.Err() == nil; {
		poll, cancel := context.WithTimeout(ctx, requestTimeout)
		armed, err := t.run.Triggers(poll, version)
		cancel()
		if version = armed.Version; err == nil {
			t.arm(armed.Triggers)
			t.forgetAllBut(armed.Triggers)
		} else {
			t.arm(nil) // with no server, no strike would follow
			sleep(ctx, batchInterval)
		}
	}
	t.arm(nil)
}

func (t *triggers) arm(listed []nemesis.Trigger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	wanted := map[string]nemesis.Trigger{}
	for _, trigger := range listed {
		if slices.Contains(trigger.Nodes, t.node) && !slices.Contains(t.fired, trigger.ID) {
			wanted[trigger.Kind] = trigger
		}
	}
	for kind, old := range t.armed {
		if trigger, ok := wanted[kind]; ok && trigger.ID == old.id {
			delete(wanted, kind) // arming it again could freeze twice
		} else {
			t.disarm(kind)
		}
	}
	for kind, trigger := range wanted {
		trap := observe.Trap{Kind: kind, Freeze: trigger.Freeze, After: trigger.After, Within: trigger.Within}
		armed := armedTrigger{Trap: trap, id: trigger.ID, since: observe.Now()}
		if last, ok := t.last[trap.After]; ok && t.freezer != nil {
			t.freezer.Note(trap.After, last)
		}
		if armed.trapped = t.freezer != nil && t.freezer.Arm(trap); armed.trapped && trap.Freeze {
			t.lastFreezing[kind] = trigger.ID
		}
		t.armed[kind] = armed
	}
}

func (t *triggers) disarm(kind string) {
	if t.armed[kind].trapped {
		t.freezer.Disarm(kind)
	}
	delete(t.armed, kind)
}

func (t *triggers) forgetAllBut(listed []nemesis.Trigger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fired = slices.DeleteFunc(t.fired, func(id int64) bool {
		return !slices.ContainsFunc(listed, func(trigger nemesis.Trigger) bool { return trigger.ID == id })
	})
}

// notice fires the trigger that is armed for an event, if any.
func (t *triggers) notice(event observe.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.remember(event) // afterwards, as a kind may have to follow itself
	frozen := event.Thaw != nil
	trigger, ok := t.armed[event.Kind]
	switch {
	case ok && trigger.trapped == event.Tripped && event.At >= trigger.since && (event.Tripped || t.hasPast(trigger, event.At)):
		t.disarm(event.Kind)
		t.fired = append(t.fired, trigger.id)
	case frozen:
		// It was disarmed a moment too late. The server still hears of every freeze.
		trigger.id = t.lastFreezing[event.Kind]
	default:
		return
	}
	t.firing.Go(func() { t.fire(trigger.id, event) })
}

func (t *triggers) hasPast(trigger armedTrigger, at time.Duration) bool {
	recent := func(last time.Duration) bool { return last != 0 && last <= at && at-last <= trigger.Within }
	return trigger.After == "" || recent(t.last[trigger.After]) || t.freezer != nil && recent(t.freezer.Last(trigger.After))
}

func (t *triggers) remember(event observe.Event) {
	if event.At <= t.last[event.Kind] {
		return
	}
	t.last[event.Kind] = event.At
	for _, trigger := range t.armed {
		if trigger.trapped && trigger.After == event.Kind {
			t.freezer.Note(event.Kind, event.At)
		}
	}
}

func (t *triggers) fire(id int64, event observe.Event) {
	ctx, cancel := context.WithTimeout(context.Background(), fireTimeout)
	defer cancel()
	strike, err := t.run.Fire(ctx, nemesis.Firing{
		Trigger: id, Kind: event.Kind, Node: t.node, Time: max(event.At-t.clock.origin(), 0),
		Peer: event.Peer, Frozen: event.Thaw != nil,
	})
	switch {
	case event.Thaw == nil:
	case err != nil:
		event.Thaw <- 0
		t.sink.Problem("trigger %d froze the process at %s, and was released because the server did not answer: %v", id, event.Kind, err)
	case strike.Decision == 0:
		event.Thaw <- 0
	case strike.Pauses || strike.Kills:
		event.Thaw <- untilStruck
		if <-event.RanOn {
			t.reportMiss(strike.Decision, event.Kind)
		}
	default:
		event.Thaw <- strike.Hold
	}
}

// reportMiss corrects the history, in which a strike at a frozen process looks exact.
func (t *triggers) reportMiss(decision int64, kind string) {
	if t.misses.Add(1) > maxListedMisses {
		t.sink.Problem("over %d strikes were not exact; the rest are not listed", maxListedMisses)
		return
	}
	t.sink.Problem("decision %d was not exact: the process ran on from %s before the strike landed", decision, kind)
}
