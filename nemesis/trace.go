package nemesis

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"qnemesis/timeline"
)

const (
	recentEvents = 1 << 15
	// A finding lists recentOps ops. A checker may date one hours back, so many more are kept.
	recentOps = 24
	keptOps   = 1 << 16
	// A trace has all of its last traceTail events, and before those the kinds that occur at most traceRare times.
	traceTail = 1000
	traceRare = 40
	// A fault closely follows the events within closeness of the last one before it, if that is within strikeReach.
	closeness   = 30 * time.Millisecond
	strikeReach = time.Second
)

// Trace is the stretch of the timeline that leads up to a finding, in causal order.
type Trace struct {
	// Finding is the finding's ID, or empty for the end of the run.
	Finding string       `json:"finding"`
	Events  []TraceEvent `json:"events"`
}

// TraceEvent is an event of a Trace. Its messages are numbered from 1 in the order of their sends.
type TraceEvent struct {
	Time time.Duration `json:"time"`
	Node string        `json:"node"`
	Kind string        `json:"kind"`
	Send uint64        `json:"send,omitempty"`
	Recv uint64        `json:"recv,omitempty"`
}

// StruckPair counts the times that a fault hit a node just after a kind of event there.
type StruckPair struct {
	Kind  string `edn:"kind" json:"kind"`
	Fault string `edn:"fault" json:"fault"`
	Count int    `edn:"count" json:"count"`
}

// recent is the latest part of the run.
type recent struct {
	// Events is a ring, of which Released in all have been written.
	Events   []timeline.Event
	Released int
	Ops      []opStart
	// Traced is how many of the findings have their faults and trace.
	Traced int
	// FaultNames holds the :f of each kind that stands for a fault landing on a node.
	FaultKinds timeline.KindSet
	FaultNames map[timeline.Kind]string
	Struck     strikeBook
}

type opStart struct {
	Number int
	Start  time.Duration
}

func (p *recent) add(event timeline.Event) {
	if len(p.Events) < recentEvents {
		p.Events = append(p.Events, event)
	} else {
		p.Events[p.Released%recentEvents] = event
	}
	p.Released++
}

func (p *recent) addOp(step Step) {
	p.Ops = append(p.Ops[max(0, len(p.Ops)+1-keptOps):], opStart{step.Number, step.Start})
}

// backward yields the events, the newest first.
func (p *recent) backward() iter.Seq[timeline.Event] {
	return func(yield func(timeline.Event) bool) {
		for i := p.Released - 1; i >= p.Released-len(p.Events) && yield(p.Events[i%recentEvents]); i-- {
		}
	}
}

// noteLanding counts what a node was doing when a fault landed on it. A killed
// or paused node falls silent, so its last event marks the moment.
func (r *Run) noteLanding(landing timeline.Event) {
	p := &r.s.Recent
	var kinds timeline.KindSet
	since, found := landing.Time-strikeReach, false
	for event := range p.backward() {
		if event.Time < since-timeline.Skew {
			break
		}
		if event.Node == landing.Node && event.Time >= since && r.campaign.s.NodeKinds.Has(event.Kind) {
			kinds.Add(event.Kind)
			if !found {
				since, found = event.Time-closeness, true
			}
		}
	}
	for kind := range kinds.All() {
		p.Struck[strikeKey{Kind: kind, Fault: p.FaultNames[landing.Kind]}]++
	}
}

func (r *Run) struckPairs() []StruckPair {
	pairs := make([]StruckPair, 0, len(r.s.Recent.Struck))
	for key, count := range r.s.Recent.Struck {
		pairs = append(pairs, StruckPair{r.campaign.s.Kinds.Name(key.Kind), key.Fault, count})
	}
	slices.SortFunc(pairs, func(a, b StruckPair) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Fault, b.Fault))
	})
	return pairs
}

// traceFindings gives findings their faults and traces, once the timeline and the steps have passed them.
func (r *Run) traceFindings(released time.Duration) {
	p, step := &r.s.Recent, &r.s.Step
	for ; p.Traced < len(r.s.Findings); p.Traced++ {
		finding := &r.s.Findings[p.Traced]
		unrecorded := (step.Phase == running || step.Phase == observing) && step.Record.Start <= finding.Time
		if released != timeline.End && (finding.Time > released || unrecorded) {
			return
		}
		for _, op := range p.Ops {
			if op.Start <= finding.Time {
				finding.Faults = append(finding.Faults, op.Number)
			}
		}
		finding.Faults = slices.Clone(finding.Faults[max(0, len(finding.Faults)-recentOps):])
		r.recordTrace(finding.ID, finding.Time)
	}
}

func (r *Run) recordTrace(finding string, until time.Duration) {
	var counts [timeline.MaxKinds]int
	for event := range r.s.Recent.backward() {
		counts[event.Kind]++
	}
	var kept []timeline.Event
	for event := range r.s.Recent.backward() {
		rare := counts[event.Kind] <= traceRare || r.s.Recent.FaultKinds.Has(event.Kind)
		if event.Time <= until && (len(kept) < traceTail || rare && len(kept) < 2*traceTail) {
			kept = append(kept, event)
		}
	}
	trace, numbers := Trace{Finding: finding}, map[uint64]uint64{}
	for _, event := range slices.Backward(kept) {
		if event.Send != 0 {
			numbers[event.Send] = uint64(len(numbers) + 1)
		}
		trace.Events = append(trace.Events, TraceEvent{
			event.Time, r.s.Setup.Nodes[event.Node], r.campaign.s.Kinds.Name(event.Kind), numbers[event.Send], numbers[event.Recv],
		})
	}
	r.s.Records.Traces = append(r.s.Records.Traces, trace)
}
