package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// Cursor is how far a reader has come in a run's records. The zero value is the start.
type Cursor struct {
	Steps     int64 `json:"steps"`
	Windows   int64 `json:"windows"`
	Traces    int64 `json:"traces"`
	Revisions int64 `json:"revisions"`
}

// Update is a run's document, and its records from a Cursor on. Outside the
// document, times are in milliseconds, which keeps a long run small.
type Update struct {
	Document json.RawMessage `json:"document"`
	Damage   []string        `json:"damage,omitempty"`
	Started  time.Time       `json:"started"`
	Contact
	// Seed is a string because JavaScript would round the number.
	Seed         int64   `json:"seed,string"`
	Faults       []fault `json:"faults"`
	WindowLength int64   `json:"window-length"`
	Steps        []step  `json:"steps"`
	// Revised are steps before the cursor that have changed, such as a fault that turned out not to have landed.
	Revised []step `json:"revised,omitempty"`
	// A window is its end, its state, and then each node's ok, fail and info.
	Windows [][]int64 `json:"windows"`
	Traces  []trace   `json:"traces"`
	Next    Cursor    `json:"next"`
	// Handovers are by their findings' ids. They come with a run's first update, and its last.
	Handovers map[string]handover `json:"handovers,omitempty"`
}

type fault struct {
	F    string `json:"f"`
	Undo string `json:"undo,omitempty"`
}

type step struct {
	Number      int      `json:"number"`
	Start       int64    `json:"start"`
	Completed   int64    `json:"completed"`
	F           string   `json:"f,omitempty"`
	Value       string   `json:"value,omitempty"`
	Result      string   `json:"result,omitempty"`
	Nodes       []string `json:"nodes,omitempty"`
	Heals       bool     `json:"heals,omitempty"`
	Failed      bool     `json:"failed,omitempty"`
	Ineffective bool     `json:"ineffective,omitempty"`
	Trigger     bool     `json:"trigger,omitempty"`
	Why         string   `json:"why"`
	Reward      float64  `json:"reward,omitempty"`
}

type trace struct {
	Finding string   `json:"finding"`
	Nodes   []string `json:"nodes"`
	Kinds   []string `json:"kinds"`
	// An event is its time in microseconds, its node, its kind, and the messages that it sends and receives.
	Events [][5]int64 `json:"events"`
	ShiViz string     `json:"shiviz"`
}

// News reads what a run has stored since from. If the document says that the
// run has finished, no record is still to come. What is damaged is left out, and named in Damage.
func News(db *store.Store, run store.Run, from Cursor) (Update, error) {
	return newReader(db).news(run, from)
}

func (r reader) news(run store.Run, from Cursor) (Update, error) {
	db := r.db
	document, text, err := db.CheckedDocument(run.ID, edn.JSON)
	if isDamage(err) {
		return damagedUpdate(run, from, err)
	} else if err != nil {
		return Update{}, err
	}
	if document.Run == "" {
		return Update{}, fmt.Errorf("%w: run %s has stored no results yet", ErrNothing, run.ID)
	}
	setup, setupErr := db.Setup(run.ID)
	revised, nextRevision, revisedErr := db.RevisedSteps(run.ID, from.Steps, from.Revisions)
	steps, stepsErr := db.Steps(run.ID, int(from.Steps))
	windows, windowsErr := db.Windows(run.ID, int(from.Windows))
	traces, nextTrace, tracesErr := db.TracesFrom(run.ID, from.Traces)
	var damage []string
	for _, err := range []error{setupErr, revisedErr, stepsErr, windowsErr, tracesErr} {
		if isDamage(err) {
			damage = append(damage, err.Error())
		} else if err != nil {
			return Update{}, err
		}
	}
	next := Cursor{from.Steps, from.Windows, nextTrace, nextRevision}
	if len(steps) > 0 {
		next.Steps = int64(steps[len(steps)-1].Number) + 1
	}
	if len(windows) > 0 {
		next.Windows = int64(windows[len(windows)-1].Number) + 1
	}
	var handovers map[string]handover
	if document.Finished || from == (Cursor{}) {
		handovers = r.handovers(run, document)
	}
	return Update{
		Handovers: handovers, Document: text, Damage: damage, Started: run.Started, Contact: contactOf(run), Seed: document.Seed, WindowLength: nemesis.WindowLength.Milliseconds(), Next: next,
		Faults: mapped(setup.Faults, compactFault), Steps: mapped(steps, compactStep), Windows: mapped(windows, compactWindow),
		Traces: mapped(traces, func(t nemesis.Trace) trace { return compactTrace(t, document.Nodes) }), Revised: mapped(revised, compactStep),
	}, nil
}

func isDamage(err error) bool { return errors.Is(err, store.ErrDamaged) }

// damagedUpdate has no records, which can't be drawn without a document, and is the run's last.
func damagedUpdate(run store.Run, from Cursor, damage error) (Update, error) {
	run.Finished = true
	text, err := edn.JSON.Marshal(run.StandIn(damage))
	return Update{
		Document: text, Damage: []string{damage.Error()}, Started: run.Started, Next: from,
		Faults: []fault{}, Steps: []step{}, Windows: [][]int64{}, Traces: []trace{},
	}, err
}

// mapped never returns nil, which JSON would write as null.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func compactFault(f nemesis.Fault) fault {
	if f.Undo == nil {
		return fault{F: f.F.Name()}
	}
	return fault{F: f.F.Name(), Undo: f.Undo.F.Name()}
}

func compactStep(s nemesis.Step) step {
	compact := step{
		Number: s.Number, Start: s.Start.Milliseconds(), Completed: s.Completed.Milliseconds(), F: s.F, Value: s.Value, Nodes: s.Nodes,
		Heals: s.Heals, Failed: s.Failed, Ineffective: s.Ineffective, Trigger: s.Trigger != nil,
		Why: s.Why, Reward: math.Round(s.Reward*100) / 100,
	}
	// Most results only repeat the value or the nodes.
	if s.Result != s.Value && (s.Failed || !s.Heals && (len(s.Nodes) == 0 || s.Value == "nil")) {
		compact.Result = s.Result
	}
	return compact
}

func compactWindow(w nemesis.Window) []int64 {
	numbers := []int64{w.End.Milliseconds(), int64(w.State)}
	for _, node := range w.Clients {
		numbers = append(numbers, node.OK, node.Fail, node.Info)
	}
	return numbers
}

func compactTrace(t nemesis.Trace, nodes []string) trace {
	compact := trace{Finding: t.Finding, Nodes: slices.Clone(nodes), Kinds: []string{}, ShiViz: shiVizLog([]nemesis.Trace{t})}
	compact.Events = mapped(t.Events, func(e nemesis.TraceEvent) [5]int64 {
		node, kind := intern(&compact.Nodes, e.Node), intern(&compact.Kinds, e.Kind)
		return [5]int64{e.Time.Microseconds(), int64(node), int64(kind), int64(e.Send), int64(e.Recv)}
	})
	return compact
}

// intern returns a name's position, adding the name if it is new.
func intern(names *[]string, name string) int {
	if i := slices.Index(*names, name); i >= 0 {
		return i
	}
	*names = append(*names, name)
	return len(*names) - 1
}

// Finished reports whether this is the run's last update.
func (u Update) Finished() bool {
	var document struct {
		Finished bool `json:"finished?"`
	}
	return json.Unmarshal(u.Document, &document) == nil && document.Finished
}
