package nemesis

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/timeline"
)

const (
	// patience is the longest that a silent node or a missing batch can delay a step.
	patience = time.Second
	// maxWaiting bounds the events that may run ahead of the history.
	maxWaiting    = 4 << 20
	maxKindLength = 1024
)

// observer is what has come from one node.
type observer struct {
	Heard   bool
	Sender  string
	Batches timeline.Batches
	// Through is how far the events are complete. It trails Promised while a batch is missing, since GapAt.
	Through, Promised, GapAt time.Duration
	Health                   Health
}

// AddEvents takes a batch of one node's events. A repeated batch is ignored.
func (r *Run) AddEvents(batch int64, events Events) error {
	node := slices.Index(r.s.Setup.Nodes, events.Node)
	if err := r.checkBatch(batch); err != nil {
		return err
	}
	if node < 0 {
		return fmt.Errorf(":node is %q; the run's nodes are %q", events.Node, r.s.Setup.Nodes)
	}
	if err := events.check(); err != nil {
		return err
	}
	if r.s.Timeline.Waiting()+len(events.Events) > maxWaiting {
		return fmt.Errorf("over %d events are waiting for the history to catch up, which is the limit", maxWaiting)
	}
	if !r.s.Observers[node].admit(batch, &events, r.s.Now) {
		return nil
	}
	for _, event := range events.Events {
		r.s.Feedback.missing(event.Time)
		kind := r.campaign.s.Kinds.Intern(event.Kind)
		r.s.Coverage.Kinds.Add(kind)
		r.campaign.s.NodeKinds.Add(kind)
		if event.Send != 0 || event.Recv != 0 {
			r.campaign.s.MessageKinds.Add(kind)
		}
		r.place(node, timeline.Event{Time: event.Time, Kind: kind, Send: uint64(event.Send), Recv: uint64(event.Recv)})
	}
	r.flushScratch()
	r.s.Events += int64(len(events.Events))
	r.s.Crashes.suspect(node, events.Crashes)
	return nil
}

func (e *Events) check() error {
	for i := range e.Events {
		event := &e.Events[i]
		if event.Kind == "" || len(event.Kind) > maxKindLength {
			return fmt.Errorf("event %d: :kind must be a name of 1 to %d bytes", i, maxKindLength)
		}
		if err := checkTime(":time", event.Time); err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
	}
	for i, crash := range e.Crashes {
		if err := checkTime(":time", crash.Time); err != nil {
			return fmt.Errorf("crash %d: %w", i, err)
		}
	}
	return checkTime(":through", e.Through)
}

func (o *observer) admit(batch int64, events *Events, now time.Duration) bool {
	if events.Sender != o.Sender {
		o.Sender, o.Batches = events.Sender, timeline.Batches{}
	}
	if o.Batches.Whole() {
		o.GapAt = now
	}
	if !o.Batches.Admit(batch) {
		return false
	}
	o.Heard, o.Promised = true, max(o.Promised, events.Through)
	if o.Batches.Whole() || now-o.GapAt > patience {
		o.Through = o.Promised
	}
	if events.Health != nil {
		o.Health = Health{events.Health.Dropped, slices.Clone(events.Health.Problems)}
	}
	return true
}

// horizon is how far the timeline is complete, not counting nodes that have gone silent.
// An agent can't date its events until the test has begun, so its silence counts only from then.
func (r *Run) horizon() time.Duration {
	horizon := r.s.Now
	for _, observer := range r.s.Observers {
		if observer.Heard && r.s.Now-max(observer.Through, r.s.Began) < patience {
			horizon = min(horizon, observer.Through)
		}
	}
	return horizon
}

// place holds an event until flushScratch, so that each node's go in as one batch.
func (r *Run) place(node int, event timeline.Event) {
	if r.scratch == nil {
		r.scratch = make([][]timeline.Event, len(r.s.Setup.Nodes))
	}
	r.scratch[node] = append(r.scratch[node], event)
}

func (r *Run) flushScratch() {
	for node, events := range r.scratch {
		r.s.Timeline.Add(node, events)
		r.scratch[node] = events[:0]
	}
}

func (r *Run) advance(until time.Duration) {
	r.s.Timeline.Advance(until, r.visit)
	r.closeWindows(until)
	r.traceFindings(until)
}

func (r *Run) visit(event timeline.Event) {
	if event.Time >= r.s.Coverage.End {
		r.closeWindows(event.Time)
	}
	r.s.Coverage.Summary.Visit(event)
	if r.s.Recent.FaultKinds.Has(event.Kind) {
		r.noteLanding(event)
	}
	r.s.Recent.add(event)
	if r.strategy() == Adaptive || r.strategy() == Paper {
		r.s.StepSummary.Visit(event)
		r.s.InStep.add(event)
	}
}
