package nemesis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/timeline"
)

// Document is a run's results so far.
type Document struct {
	Run      string   `edn:"run" json:"run"`
	Name     string   `edn:"name" json:"name"`
	Strategy Strategy `edn:"strategy" json:"strategy"`
	Seed     int64    `edn:"seed" json:"seed"`
	Nodes    []string `edn:"nodes" json:"nodes"`
	Finished bool     `edn:"finished?" json:"finished?"`
	// Valid is the checker's verdict: true, false or :unknown, and nil before there is one.
	Valid edn.Value `edn:"valid?" json:"valid?"`
	// Verdict is the result to show: "running", "fail" after any finding, "pass",
	// or "inconclusive" when the checker couldn't say or had too little to judge.
	Verdict    string        `edn:"verdict" json:"verdict"`
	Duration   time.Duration `edn:"duration" json:"duration"`
	Ops        int64         `edn:"ops" json:"ops"`
	ByType     ByType        `edn:"by-type" json:"by-type"`
	NemesisOps int64         `edn:"nemesis-ops" json:"nemesis-ops"`
	// Faults counts the faults that completed without an error, and not healing.
	Faults          int64   `edn:"faults" json:"faults"`
	FaultsPerMinute float64 `edn:"faults-per-minute" json:"faults-per-minute"`
	Strikes         int64   `edn:"strikes" json:"strikes"`
	Steps           int     `edn:"steps" json:"steps"`
	// LateSteps counts the steps that were scored before all their events had come.
	LateSteps int64 `edn:"late-steps" json:"late-steps"`
	// States counts the states of this run's windows, and NewStates those that its campaign hadn't seen.
	States            int          `edn:"states" json:"states"`
	NewStates         int          `edn:"new-states" json:"new-states"`
	Epsilon           float64      `edn:"epsilon" json:"epsilon"`
	Events            int64        `edn:"events" json:"events"`
	EventKinds        int          `edn:"event-kinds" json:"event-kinds"`
	CrossNodePairs    int          `edn:"cross-node-pairs" json:"cross-node-pairs"`
	MatchedReceives   int64        `edn:"matched-receives" json:"matched-receives"`
	UnmatchedReceives int64        `edn:"unmatched-receives" json:"unmatched-receives"`
	LateEvents        int64        `edn:"late-events" json:"late-events"`
	Struck            []StruckPair `edn:"struck" json:"struck"`
	Agents            []Agent      `edn:"agents" json:"agents"`
	Findings          []Finding    `edn:"findings" json:"findings"`
	Warnings          []string     `edn:"warnings" json:"warnings"`
	Store             string       `edn:"store,omitempty" json:"store,omitempty"`
}

// ByType counts ops by their :type.
type ByType struct {
	Invoke int64 `edn:"invoke" json:"invoke"`
	OK     int64 `edn:"ok" json:"ok"`
	Fail   int64 `edn:"fail" json:"fail"`
	Info   int64 `edn:"info" json:"info"`
}

// Count adds one op.
func (b *ByType) Count(t edn.OpType) { *[...]*int64{&b.Invoke, &b.OK, &b.Fail, &b.Info}[t]++ }

// Agent is the state of one node's observer.
type Agent struct {
	Node    string        `edn:"node" json:"node"`
	Through time.Duration `edn:"through" json:"through"`
	Health  Health        `edn:"health" json:"health"`
}

// Records are the steps, windows and traces that have closed.
type Records struct {
	Steps   []Step
	Windows []Window
	Traces  []Trace
}

// Step is one decision and what came of it, or one op of the test's own generator.
type Step struct {
	Number  int `json:"number"`
	Episode int `json:"episode"`
	// Start and Completed are the times of the op's invocation and completion.
	Start     time.Duration `json:"start"`
	Completed time.Duration `json:"completed"`
	End       time.Duration `json:"end"`
	// Decision is 0 when the engine didn't choose an op.
	Decision int64 `json:"decision,omitempty"`
	// F is empty when the step did nothing.
	F string `json:"f,omitempty"`
	// Value is the op's value and Result its completion's, both as EDN.
	Value   string   `json:"value,omitempty"`
	Result  string   `json:"result,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
	Heals   bool     `json:"heals,omitempty"`
	Failed  bool     `json:"failed,omitempty"`
	Trigger *Firing  `json:"trigger,omitempty"`
	Why     string   `json:"why"`
	Reward  float64  `json:"reward"`
}

// Window is a fixed span of a run. Every strategy is measured on the same
// spans, so that a faster pace doesn't count as more states by itself.
type Window struct {
	Number    int                `json:"number"`
	End       time.Duration      `json:"end"`
	Signature timeline.Signature `json:"signature"`
	State     int                `json:"state"`
	New       bool               `json:"new,omitempty"`
	// Calm says that no fault was active in the window or just before it.
	Calm bool `json:"calm,omitempty"`
	// Clients counts the client ops of each node.
	Clients []ByType `json:"clients"`
}

// Drain returns the records that have closed since it was last called.
func (r *Run) Drain() Records {
	records := r.s.Records
	r.s.Records = Records{}
	return records
}

// Document returns the results so far. It shares nothing that the run will change.
func (r *Run) Document() Document {
	s, counts := &r.s, r.s.Timeline.Counts()
	doc := Document{
		Run: s.ID, Name: s.Setup.Name, Strategy: r.strategy(), Seed: s.Setup.Seed, Nodes: s.Setup.Nodes,
		Finished: s.Finished, Valid: s.Verdict.Valid, Store: cmp.Or(s.Verdict.Store, s.Setup.Store), Duration: s.Now,
		Ops:    s.ByType.Invoke + s.ByType.OK + s.ByType.Fail + s.ByType.Info,
		ByType: s.ByType, NemesisOps: s.NemesisOps, Faults: s.Faults, Strikes: s.Strikes, Steps: s.Steps, LateSteps: s.Feedback.Late,
		States: s.Coverage.States.len(), NewStates: s.Coverage.NewStates, Epsilon: r.campaign.states.Epsilon(),
		Events: s.Events, EventKinds: s.Coverage.Kinds.Len(), CrossNodePairs: s.Coverage.crossPairs(),
		MatchedReceives: counts.Matched, UnmatchedReceives: counts.Unmatched, LateEvents: counts.Late,
		Verdict: r.verdict(), Struck: r.struckPairs(),
		Agents: []Agent{}, Findings: append([]Finding{}, s.Findings...), Warnings: r.warnings(),
	}
	for i := range doc.Findings {
		doc.Findings[i].Store = doc.Store
	}
	if s.Now > 0 {
		doc.FaultsPerMinute = float64(s.Faults) / s.Now.Minutes()
	}
	for node, observer := range s.Observers {
		if observer.Heard {
			doc.Agents = append(doc.Agents, Agent{s.Setup.Nodes[node], observer.Promised, observer.Health})
		}
	}
	return doc
}

func (r *Run) verdict() string {
	switch {
	case !r.s.Finished:
		return "running"
	case len(r.s.Findings) > 0:
		return "fail"
	case r.s.Verdict.Valid.Kind != edn.KindBool || r.s.Clients.tooFewSucceeded():
		return "inconclusive"
	}
	return "pass"
}

func (r *Run) warnings() []string {
	s := &r.s
	warnings := slices.Concat([]string{}, s.Verdict.Warnings, s.Warnings)
	warn := func(format string, args ...any) {
		// The test may have noticed the same.
		if warning := fmt.Sprintf(format, args...); !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	if s.Finished && s.Clients.tooFewSucceeded() {
		warn("only %d of %d client ops succeeded, so the checker had little to judge", s.Clients.OK, s.Clients.Invoked)
	}
	if s.Finished && s.Faults == 0 {
		warn("no fault was injected")
	}
	if s.FailedOps > 0 {
		warn("%d of the nemesis's ops ended in an error", s.FailedOps)
	}
	if s.Finished && !s.OpBatches.Whole() {
		warn("batch %d of the history never came", s.OpBatches.Next)
	}
	if s.Coverage.Kinds.Has(timeline.Overflow) {
		warn("there are over %d kinds of event; the rest count as one", timeline.MaxKinds-1)
	}
	if warnings == nil {
		return []string{}
	}
	return warnings
}
