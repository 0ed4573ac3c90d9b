// Package timeline puts the events of a cluster in causal order, summarises
// windows of them, and groups similar summaries into states.
//
// The order is Lamport's: each node's own order, plus an edge from every send
// to its receives. It is released prefix-closed, so a receive never comes
// before its send. The package is pure, and nothing in it depends on the names
// of nodes.
package timeline

import (
	"cmp"
	"math"
	"slices"
	"time"

	"qnemesis/internal/gobbed"
)

const (
	// Skew is how far two nodes' clocks are trusted to agree.
	Skew = 100 * time.Millisecond
	// A send is remembered for between one and two of these.
	messageLife = 30 * time.Second
	// End is a time after every event: advancing to it releases them all.
	End = time.Duration(math.MaxInt64)
)

// Event is something that happened on a node.
type Event struct {
	Time time.Duration
	// Send and Recv name a message, or are 0. Any ids may be added; once
	// released, messages are numbered from 1 in the order of their sends.
	Send, Recv uint64
	Node       int32
	Kind       Kind
}

// Counts says how well the events fitted together.
type Counts struct {
	// Matched receives had a send. Unmatched ones were released without their edge.
	Matched, Unmatched int64
	// Late events came after their time had been released, and followed as soon as they could.
	Late int64
}

// Timeline holds events until their causes have been released.
type Timeline struct{ s timelineState }

type timelineState struct {
	Waiting  [][]Event
	Released time.Duration
	// Sends maps a message's id to its number, or to 0 while its send is waiting.
	Sends, OlderSends map[uint64]uint64
	Aged              time.Duration
	LastMessage       uint64
	Counts            Counts
}

// New returns an empty timeline of the nodes 0 to nodes-1.
func New(nodes int) *Timeline {
	return &Timeline{timelineState{
		Waiting: make([][]Event, nodes), Sends: map[uint64]uint64{}, OlderSends: map[uint64]uint64{},
	}}
}

// Counts returns the totals so far.
func (t *Timeline) Counts() Counts { return t.s.Counts }

// Waiting returns how many events have been added and not released.
func (t *Timeline) Waiting() int {
	n := 0
	for _, queue := range t.s.Waiting {
		n += len(queue)
	}
	return n
}

// Add takes a batch of one node's events. It may reorder the slice, and doesn't keep it.
func (t *Timeline) Add(node int, batch []Event) {
	byTime := func(a, b Event) int { return cmp.Compare(a.Time, b.Time) }
	if !slices.IsSortedFunc(batch, byTime) {
		slices.SortStableFunc(batch, byTime)
	}
	// Merging from the back moves nothing when the batch is the newest.
	older := len(t.s.Waiting[node]) - 1
	queue := append(t.s.Waiting[node], batch...) //nolint:gocritic // stored back below
	for i := len(batch) - 1; i >= 0; i-- {
		event := batch[i]
		for ; older >= 0 && queue[older].Time > event.Time; older-- {
			queue[older+i+1] = queue[older]
		}
		event.Node = int32(node)
		queue[older+i+1] = event
		if event.Send != 0 {
			t.s.Sends[event.Send] = 0
		}
		if event.Time < t.s.Released {
			t.s.Counts.Late++
		}
	}
	t.s.Waiting[node] = queue
}

// Advance releases the events up to a time, in causal order. A receive whose
// send may still come is held back, with all that follows it on its node.
func (t *Timeline) Advance(until time.Duration, visit func(Event)) {
	pass := release{timelineState: &t.s, until: until, visit: visit,
		next: make([]int, len(t.s.Waiting)), held: make([]bool, len(t.s.Waiting))}
	pass.run()
	for node, queue := range t.s.Waiting {
		if released := pass.next[node]; released > len(queue)/2 {
			t.s.Waiting[node] = queue[:copy(queue, queue[released:])]
		} else {
			t.s.Waiting[node] = queue[released:]
		}
	}
	t.s.Released = max(t.s.Released, until)
	if until-t.s.Aged > messageLife {
		clear(t.s.OlderSends)
		t.s.Sends, t.s.OlderSends, t.s.Aged = t.s.OlderSends, t.s.Sends, until
	}
}

// MarshalBinary saves the timeline.
func (t *Timeline) MarshalBinary() ([]byte, error) { return gobbed.Marshal(&t.s) }

// UnmarshalBinary restores what MarshalBinary saved.
func (t *Timeline) UnmarshalBinary(data []byte) error { return gobbed.Unmarshal(data, &t.s) }

// release is one call of Advance: a merge of the nodes' queues by time.
type release struct {
	*timelineState
	until time.Duration
	visit func(Event)
	next  []int
	held  []bool
}

func (r *release) run() {
	for {
		if node := r.earliest(false, r.until); node >= 0 {
			r.try(node)
			continue
		}
		// Skew can hold a chain of nodes back, each for a little longer. Past
		// that the messages form a cycle, and one edge has to go.
		overdue := r.until
		if overdue != End {
			overdue -= time.Duration(len(r.Waiting)+1) * Skew
		}
		node := r.earliest(true, overdue)
		if node < 0 {
			return
		}
		r.emit(node, 0)
	}
}

// earliest returns the held or free node whose next event is first, or -1 if none is due.
func (r *release) earliest(held bool, due time.Duration) int {
	first := -1
	for node, queue := range r.Waiting {
		if i := r.next[node]; i < len(queue) && r.held[node] == held && queue[i].Time <= due {
			first, due = node, queue[i].Time-1
		}
	}
	return first
}

func (r *release) try(node int) {
	event := &r.Waiting[node][r.next[node]]
	if event.Recv == 0 {
		r.emit(node, 0)
		return
	}
	message, known := r.Sends[event.Recv]
	if !known {
		message, known = r.OlderSends[event.Recv]
	}
	if message == 0 && (known || r.until-event.Time < Skew) {
		r.held[node] = true
		return
	}
	r.emit(node, message)
}

func (r *release) emit(node int, received uint64) {
	event := r.Waiting[node][r.next[node]]
	r.next[node]++
	r.held[node] = false
	if received != 0 {
		r.Counts.Matched++
	} else if event.Recv != 0 {
		r.Counts.Unmatched++
	}
	event.Recv = received
	if event.Send != 0 {
		r.LastMessage++
		r.Sends[event.Send] = r.LastMessage
		event.Send = r.LastMessage
		clear(r.held)
	}
	r.visit(event)
}
