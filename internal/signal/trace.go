package signal

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

const (
	recentEvents = 1 << 15
	// A trace has all of its last traceTail events, and before those the kinds that occur at most traceRare times.
	traceTail = 1000
	traceRare = 40
	// A fault closely follows the events within closeness of the last one before it, if that is within strikeReach.
	closeness   = 30 * time.Millisecond
	strikeReach = time.Second
)

// recent is the latest part of the run.
type recent struct {
	// Events is a ring, of which Released in all have been written.
	Events   []keptEvent `cbor:"events"`
	Released int         `cbor:"released"`
	// FaultNames holds the :f of each kind that stands for a fault landing on a node.
	FaultKinds timeline.KindSet         `cbor:"fault-kinds"`
	FaultNames map[timeline.Kind]string `cbor:"fault-names"`
	Struck     map[landing]int          `cbor:"struck"`
	// Renamed holds the time up to which a number's events may be of a kind that has given it up.
	Renamed map[timeline.Kind]time.Duration `cbor:"renamed"`
}

// keptEvent is a timeline.Event under short keys, as a checkpoint holds so many.
type keptEvent struct {
	Time time.Duration `cbor:"1,keyasint"`
	Send uint64        `cbor:"2,keyasint,omitempty"`
	Recv uint64        `cbor:"3,keyasint,omitempty"`
	Node int32         `cbor:"4,keyasint"`
	Kind timeline.Kind `cbor:"5,keyasint"`
}

// landing is a fault that hit a node just after a kind of event there.
type landing struct {
	Kind  string `cbor:"kind"`
	Fault string `cbor:"fault"`
}

// add returns the event that had to make room, if the ring is full.
func (p *recent) add(event timeline.Event) (oldest keptEvent, full bool) {
	if full = len(p.Events) == recentEvents; full {
		place := &p.Events[p.Released%recentEvents]
		oldest, *place = *place, keptEvent(event)
	} else {
		p.Events = append(p.Events, keptEvent(event))
	}
	p.Released++
	return oldest, full
}

func (p *recent) isOfFormerKind(event keptEvent) bool {
	until, renamed := p.Renamed[event.Kind]
	return renamed && event.Time <= until
}

// backward yields the events, the newest first.
func (p *recent) backward() iter.Seq[keptEvent] {
	return func(yield func(keptEvent) bool) {
		for i := p.Released - 1; i >= p.Released-len(p.Events) && yield(p.Events[i%recentEvents]); i-- {
		}
	}
}

// noteLanding counts what a node was doing when a fault landed on it. A killed
// or paused node falls silent, so its last event marks the moment.
func (r *Recorder) noteLanding(fault timeline.Event) {
	p := &r.s.Recent
	var kinds timeline.KindSet
	since, found := fault.Time-strikeReach, false
	for event := range p.backward() {
		if event.Time < since-timeline.Skew {
			break
		}
		if event.Node == fault.Node && event.Time >= since && r.atlas.Kinds.OfNode(event.Kind) && !p.isOfFormerKind(event) {
			kinds.Add(event.Kind)
			if !found {
				since, found = event.Time-closeness, true
			}
		}
	}
	for kind := range kinds.All() {
		p.Struck[landing{r.atlas.Kinds.Name(kind), p.FaultNames[fault.Kind]}]++
	}
}

func (r *Recorder) struckPairs() []protocol.StruckPair {
	pairs := make([]protocol.StruckPair, 0, len(r.s.Recent.Struck))
	for key, count := range r.s.Recent.Struck {
		pairs = append(pairs, protocol.StruckPair{Kind: key.Kind, Fault: key.Fault, Count: count})
	}
	slices.SortFunc(pairs, func(a, b protocol.StruckPair) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Fault, b.Fault))
	})
	return pairs
}

// Unstruck returns the run's kinds of event from inside nodes that no fault has closely followed, sorted.
func (r *Recorder) Unstruck() (names []string) {
	struck := map[string]bool{}
	for key := range r.s.Recent.Struck {
		struck[key.Kind] = true
	}
	for kind := range r.s.Coverage.Kinds.All() {
		if name := r.atlas.Kinds.Name(kind); r.atlas.Kinds.OfNode(kind) && !struck[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// eventsFor returns the events that a trace up to a time is chosen from, the newest first.
// They are the recent ones, unless too few of those are early enough.
func (r *Recorder) eventsFor(until time.Duration) []keptEvent {
	events := slices.Collect(r.s.Recent.backward())
	if len(r.s.Past.Packed) == 0 {
		return events
	}
	tooLate := func(event keptEvent) bool { return event.Time > until }
	early := slices.DeleteFunc(slices.Clone(events), tooLate)
	if len(early) >= traceTail {
		return events
	}
	older := slices.DeleteFunc(slices.Collect(unpack(r.s.Past.Packed)), tooLate)
	slices.Reverse(older)
	return append(early, older[:min(len(older), recentEvents)]...)
}

// Trace returns the stretch of the timeline that leads up to a time, as far as it is still known.
func (r *Recorder) Trace(until time.Duration) (events []protocol.TraceEvent) {
	known := r.eventsFor(until)
	var counts [timeline.MaxKinds]int
	for _, event := range known {
		counts[event.Kind]++
	}
	var kept []keptEvent
	for _, event := range known {
		rare := counts[event.Kind] <= traceRare || r.s.Recent.FaultKinds.Has(event.Kind)
		if event.Time <= until && (len(kept) < traceTail || rare && len(kept) < 2*traceTail) {
			kept = append(kept, event)
		}
	}
	numbers := map[uint64]uint64{}
	for _, event := range slices.Backward(kept) {
		if event.Send != 0 {
			numbers[event.Send] = uint64(len(numbers) + 1)
		}
		name := r.atlas.Kinds.Name(event.Kind)
		if r.s.Recent.isOfFormerKind(event) {
			name = overflowName
		}
		events = append(events, protocol.TraceEvent{
			Time: event.Time, Node: r.nodes[event.Node], Kind: name,
			Send: numbers[event.Send], Recv: numbers[event.Recv],
		})
	}
	return events
}
