package signal

import (
	"fmt"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/checkpoint"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// maxWaiting bounds the events that may run ahead of the history.
const maxWaiting = 4 << 20

const nemesisPrefix = "nemesis:"

// Recorder puts one run's ops and events in causal order, and measures them the same way for every strategy.
type Recorder struct {
	atlas *Atlas
	run   string
	nodes []string
	// replacing is told of a kind whose number this recorder is about to give to another.
	replacing func(timeline.Kind)
	s         recorderState

	opKinds map[opKind]timeline.Kind
	// placed holds each node's events until flush, so that they enter the timeline as one batch.
	placed   [][]timeline.Event
	released []timeline.Event
	closed   []protocol.Window
	// turnedAway says that a hog, or any other source, found no place for a kind in this batch.
	turnedAway map[bool]bool
}

type recorderState struct {
	Timeline  *timeline.Timeline `cbor:"timeline"`
	Observers []observer         `cbor:"observers"`
	Coverage  coverage           `cbor:"coverage"`
	Recent    recent             `cbor:"recent"`
	Past      past               `cbor:"past"`
	Feedback  feedback           `cbor:"feedback"`
	// Events counts those from inside nodes.
	Events int64 `cbor:"events"`
	// Latest is the time of the newest event to have been added.
	Latest time.Duration `cbor:"latest"`
}

type opKind struct {
	f       string
	nemesis bool
	typ     edn.OpType
}

// NewRecorder returns the recorder of a run that is starting. replacing must have every open run's recorder Forget the kind.
func (a *Atlas) NewRecorder(run string, nodes []string, replacing func(timeline.Kind)) *Recorder {
	return &Recorder{
		atlas: a, run: run, nodes: nodes, replacing: replacing, turnedAway: map[bool]bool{},
		opKinds: map[opKind]timeline.Kind{}, placed: make([][]timeline.Event, len(nodes)),
		s: recorderState{
			Timeline: timeline.New(len(nodes)), Observers: make([]observer, len(nodes)),
			Coverage: coverage{End: protocol.WindowLength},
			Recent:   recent{FaultNames: map[timeline.Kind]string{}, Struck: map[landing]int{}, Renamed: map[timeline.Kind]time.Duration{}},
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
		kind := r.kindNamed(event.Kind, event.Time)
		r.atlas.Kinds.noteOnNode(kind, event.Send != 0 || event.Recv != 0)
		r.place(node, timeline.Event{Time: event.Time, Kind: kind, Send: uint64(event.Send), Recv: uint64(event.Recv)})
	}
	r.Flush()
	r.atlas.Folds.Add(events.Folds)
	r.s.Events += int64(len(events.Events))
	return true, nil
}

// AddClientOp takes an entry of a client of a node.
func (r *Recorder) AddClientOp(node int, f string, typ edn.OpType, at time.Duration) {
	r.place(node, timeline.Event{Time: at, Kind: r.kindOf(opKind{f: f, typ: typ}, at)})
	r.s.Coverage.countClientOp(len(r.nodes), node, typ, at)
}

// AddNemesisOp takes a completion, as an event on each node that it touched.
func (r *Recorder) AddNemesisOp(f string, nodes []int, at time.Duration, harms bool) {
	kind := r.kindOf(opKind{f: f, nemesis: true}, at)
	if harms && kind != timeline.Overflow {
		r.s.Recent.FaultKinds.Add(kind)
		r.s.Recent.FaultNames[kind] = f
	}
	for _, node := range nodes {
		r.place(node, timeline.Event{Time: at, Kind: kind})
	}
}

func (r *Recorder) kindOf(key opKind, at time.Duration) timeline.Kind {
	if kind, ok := r.opKinds[key]; ok {
		r.sight(kind, at)
		return kind
	}
	prefix := "client:" + key.typ.String() + " "
	if key.nemesis {
		prefix = nemesisPrefix
	}
	kind := r.kindNamed(prefix+key.f, at)
	if kind != timeline.Overflow {
		r.opKinds[key] = kind
	}
	return kind
}

func (r *Recorder) place(node int, event timeline.Event) {
	r.placed[node] = append(r.placed[node], event)
}

// Flush must follow each batch of ops.
func (r *Recorder) Flush() {
	clear(r.turnedAway)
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
		r.leave()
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
	if oldest, full := r.s.Recent.add(event); full {
		r.s.Past.add(oldest, strings.HasPrefix(r.atlas.Kinds.Name(oldest.Kind), nemesisPrefix))
	}
}

// Describe fills in a document's measurements, and returns the warnings about them.
func (r *Recorder) Describe(doc *protocol.Document) []string {
	counts, coverage := r.s.Timeline.Counts(), &r.s.Coverage
	doc.States, doc.NewStates, doc.Epsilon = coverage.States.len(), coverage.NewStates, r.atlas.States.Epsilon()
	doc.Events, doc.EventKinds, doc.CrossNodePairs = r.s.Events, coverage.Kinds.Len()+coverage.Forgotten, coverage.crossPairs()
	doc.MatchedReceives, doc.UnmatchedReceives, doc.LateEvents = counts.Matched, counts.Unmatched, counts.Late
	doc.LateSteps, doc.Struck, doc.Agents = r.s.Feedback.Late, r.struckPairs(), []protocol.Agent{}
	for node, observer := range r.s.Observers {
		if observer.Heard {
			doc.Agents = append(doc.Agents, protocol.Agent{Node: r.nodes[node], Through: observer.Promised, Health: observer.Health})
		}
	}
	warnings := append(r.agentWarnings(), r.atlas.States.Warnings()...)
	if coverage.Kinds.Has(timeline.Overflow) {
		warnings = append(warnings, fmt.Sprintf("there were over %d kinds of event at once, and the rest counted as one; a binary file among the logs can cause that", timeline.MaxKinds-1))
	}
	return warnings
}
