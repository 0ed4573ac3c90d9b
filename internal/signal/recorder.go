package signal

import (
	"fmt"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/checkpoint"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// maxWaiting bounds the events that may run ahead of the history.
const maxWaiting = 4 << 20

// Recorder puts one run's ops and events in causal order, and measures them the same way for every strategy.
type Recorder struct {
	atlas *Atlas
	nodes []string
	s     recorderState

	opKinds map[opKind]timeline.Kind
	// placed holds each node's events until flush, so that they enter the timeline as one batch.
	placed   [][]timeline.Event
	released []timeline.Event
	closed   []protocol.Window
}

type recorderState struct {
	Timeline  *timeline.Timeline `cbor:"timeline"`
	Observers []observer         `cbor:"observers"`
	Coverage  coverage           `cbor:"coverage"`
	Recent    recent             `cbor:"recent"`
	Feedback  feedback           `cbor:"feedback"`
	// Events counts those from inside nodes.
	Events int64 `cbor:"events"`
}

type opKind struct {
	f       string
	nemesis bool
	typ     edn.OpType
}

// NewRecorder returns the recorder of a run that is starting.
func (a *Atlas) NewRecorder(nodes []string) *Recorder {
	return &Recorder{
		atlas: a, nodes: nodes, opKinds: map[opKind]timeline.Kind{}, placed: make([][]timeline.Event, len(nodes)),
		s: recorderState{
			Timeline: timeline.New(len(nodes)), Observers: make([]observer, len(nodes)),
			Coverage: coverage{End: protocol.WindowLength},
			Recent:   recent{FaultNames: map[timeline.Kind]string{}, Struck: map[landing]int{}},
		},
	}
}

// Part is the recorder's part of a checkpoint.
func (r *Recorder) Part() checkpoint.Part { return checkpoint.Value("signals", 1, &r.s) }

// AddEvents takes a batch of one node's events, and reports whether it is new.
func (r *Recorder) AddEvents(node int, batch int64, events *protocol.Events, now time.Duration) (bool, error) {
	if r.s.Timeline.Waiting()+len(events.Events) > maxWaiting {
		return false, fmt.Errorf("over %d events are waiting for the history to catch up, which is the limit", maxWaiting)
	}
	if !r.s.Observers[node].admit(batch, events, now) {
		return false, nil
	}
	for _, event := range events.Events {
		r.s.Feedback.missing(event.Time)
		kind := r.atlas.Kinds.intern(event.Kind)
		r.s.Coverage.Kinds.Add(kind)
		r.atlas.Kinds.noteOnNode(kind, event.Send != 0 || event.Recv != 0)
		r.place(node, timeline.Event{Time: event.Time, Kind: kind, Send: uint64(event.Send), Recv: uint64(event.Recv)})
	}
	r.Flush()
	r.s.Events += int64(len(events.Events))
	return true, nil
}

// AddClientOp takes an entry of a client of a node.
func (r *Recorder) AddClientOp(node int, f string, typ edn.OpType, at time.Duration) {
	r.place(node, timeline.Event{Time: at, Kind: r.kindOf(opKind{f: f, typ: typ})})
	r.s.Coverage.countClientOp(len(r.nodes), node, typ, at)
}

// AddNemesisOp takes a completion, as an event on each node that it touched.
func (r *Recorder) AddNemesisOp(f string, nodes []int, at time.Duration, harms bool) {
	kind := r.kindOf(opKind{f: f, nemesis: true})
	if harms && kind != timeline.Overflow {
		r.s.Recent.FaultKinds.Add(kind)
		r.s.Recent.FaultNames[kind] = f
	}
	for _, node := range nodes {
		r.place(node, timeline.Event{Time: at, Kind: kind})
	}
}

func (r *Recorder) kindOf(key opKind) timeline.Kind {
	kind, ok := r.opKinds[key]
	if !ok {
		prefix := "client:" + key.typ.String() + " "
		if key.nemesis {
			prefix = "nemesis:"
		}
		kind = r.atlas.Kinds.intern(prefix + key.f)
		if kind != timeline.Overflow {
			r.opKinds[key] = kind
		}
	}
	r.s.Coverage.Kinds.Add(kind)
	return kind
}

func (r *Recorder) place(node int, event timeline.Event) {
	r.placed[node] = append(r.placed[node], event)
}

// Flush must follow each batch of ops.
func (r *Recorder) Flush() {
	for node, events := range r.placed {
		r.s.Timeline.Add(node, events)
		r.placed[node] = events[:0]
	}
}

// Advance releases the events up to a time to observe, some at a time, and returns the windows that closed.
// Advancing to timeline.End ends the run.
func (r *Recorder) Advance(until time.Duration, observe func([]timeline.Event)) []protocol.Window {
	const atOnce = 1024
	pass := func() {
		if len(r.released) > 0 {
			observe(r.released)
			r.released = r.released[:0]
		}
	}
	r.s.Timeline.Advance(until, func(event timeline.Event) {
		r.visit(event)
		if r.released = append(r.released, event); len(r.released) == atOnce {
			pass()
		}
	})
	pass()
	if until == timeline.End {
		r.closeLastWindow()
	} else {
		r.closeWindows(until)
	}
	closed := r.closed
	r.closed = nil
	return closed
}

func (r *Recorder) visit(event timeline.Event) {
	r.closeWindows(event.Time)
	r.s.Coverage.Summary.Visit(event)
	if r.s.Recent.FaultKinds.Has(event.Kind) {
		r.noteLanding(event)
	}
	r.s.Recent.add(event)
}

// Describe fills in a document's measurements, and returns the warnings about them.
func (r *Recorder) Describe(doc *protocol.Document) []string {
	counts, coverage := r.s.Timeline.Counts(), &r.s.Coverage
	doc.States, doc.NewStates, doc.Epsilon = coverage.States.len(), coverage.NewStates, r.atlas.States.Epsilon()
	doc.Events, doc.EventKinds, doc.CrossNodePairs = r.s.Events, coverage.Kinds.Len(), coverage.crossPairs()
	doc.MatchedReceives, doc.UnmatchedReceives, doc.LateEvents = counts.Matched, counts.Unmatched, counts.Late
	doc.LateSteps, doc.Struck, doc.Agents = r.s.Feedback.Late, r.struckPairs(), []protocol.Agent{}
	for node, observer := range r.s.Observers {
		if observer.Heard {
			doc.Agents = append(doc.Agents, protocol.Agent{Node: r.nodes[node], Through: observer.Promised, Health: observer.Health})
		}
	}
	warnings := r.atlas.States.Warnings()
	if coverage.Kinds.Has(timeline.Overflow) {
		warnings = append(warnings, fmt.Sprintf("there are over %d kinds of event; the rest count as one", timeline.MaxKinds-1))
	}
	return warnings
}
