package agent

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/protocol"
	"qnemesis/nemesis"
)

const (
	maxEvents = 64 << 10
	// maxMessages leaves room for the rarer events, which say more.
	maxMessages    = maxEvents * 3 / 4
	maxCrashes     = 64
	maxProblems    = 64
	maxBatchEvents = 4 << 10
	// maxBatchCrashes keeps a batch's excerpts to a small part of the server's limit.
	maxBatchCrashes = 8
)

// outbox holds what has yet to be put in a batch. It is bounded, and counts what it has no room for.
type outbox struct {
	mu      sync.Mutex
	events  []nemesis.Event // in monotonic time
	crashes []observe.Crash
	folds   []protocol.Fold // a few for each function
	health  nemesis.Health
	// through is what the last batch promised, in the run's time.
	through time.Duration
	started bool
	// shed counts the events last discarded before the run's clock was known, up to shedUntil.
	shed      int64
	shedUntil time.Duration
}

func (o *outbox) addEvent(event observe.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.started && len(o.events) >= maxMessages {
		// A long setup must not crowd out the start of the run.
		old := o.events[:len(o.events)/2]
		o.shed, o.shedUntil = int64(len(old)), old[len(old)-1].Time
		o.events = slices.Delete(o.events, 0, len(old))
	}
	if len(o.events) >= maxEvents || len(o.events) >= maxMessages && event.Peer != "" {
		o.health.Dropped++
		return
	}
	o.events = append(o.events, nemesis.Event{
		Time: event.At, Kind: event.Kind, Send: nemesis.MessageID(event.Send), Recv: nemesis.MessageID(event.Recv),
	})
}

func (o *outbox) addCrash(crash observe.Crash) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case len(o.crashes) < maxCrashes:
		o.crashes = append(o.crashes, crash)
	case o.started:
		o.health.Dropped++
	default:
		o.crashes = append(slices.Delete(o.crashes, 0, 1), crash)
	}
}

func (o *outbox) addFolds(folds []protocol.Fold) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.folds = append(o.folds, folds...)
}

func (o *outbox) addDropped(n int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.health.Dropped += n
}

func (o *outbox) addProblem(problem string) (isNew bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.health.Problems) == maxProblems || slices.Contains(o.health.Problems, problem) {
		return false
	}
	o.health.Problems = append(o.health.Problems, problem)
	return true
}

// healthNow returns a copy of the totals.
func (o *outbox) healthNow() *nemesis.Health {
	o.mu.Lock()
	defer o.mu.Unlock()
	return &nemesis.Health{Dropped: o.health.Dropped, Problems: slices.Clone(o.health.Problems)}
}

// take makes a batch of what happened up to until, in the time of a run that
// began at origin. It says whether that was too much for one batch.
func (o *outbox) take(origin, until time.Duration) (batch nemesis.Events, more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.started && o.shedUntil >= origin {
		o.health.Dropped += o.shed
	}
	o.started = true
	batch.Events, more = o.takeEvents(origin, until)
	if more {
		until = o.events[0].Time - 1
	}
	o.through = max(o.through, until-origin)
	if len(batch.Events) > 0 {
		o.through = max(o.through, batch.Events[len(batch.Events)-1].Time)
	}
	batch.Through, batch.Crashes = o.through, o.takeCrashes(origin)
	batch.Folds, o.folds = o.folds, nil
	return batch, more || len(o.crashes) > 0
}

func (o *outbox) takeEvents(origin, until time.Duration) (taken []nemesis.Event, more bool) {
	slices.SortStableFunc(o.events, func(a, b nemesis.Event) int { return cmp.Compare(a.Time, b.Time) })
	taken = make([]nemesis.Event, 0, min(len(o.events), maxBatchEvents))
	used := 0
	for _, event := range o.events {
		if event.Time > until {
			break
		}
		if more = len(taken) == maxBatchEvents; more {
			break
		}
		used++
		if event.Time >= origin {
			// A late event, or a corrected clock, must not break the last batch's promise.
			event.Time = max(event.Time-origin, o.through)
			taken = append(taken, event)
		}
	}
	o.events = slices.Delete(o.events, 0, used)
	return taken, more
}

func (o *outbox) takeCrashes(origin time.Duration) (taken []nemesis.Crash) {
	n := min(len(o.crashes), maxBatchCrashes)
	for _, crash := range o.crashes[:n] {
		if crash.At >= origin {
			taken = append(taken, nemesis.Crash{Time: crash.At - origin, Kind: crash.Kind, Summary: crash.Summary, Excerpt: crash.Excerpt})
		}
	}
	o.crashes = slices.Delete(o.crashes, 0, n)
	return taken
}
