// Package protocol holds the documents on the wire, and checks those that come in.
// Package nemesis exports them all, so their names, fields and tags only ever grow.
package protocol

import (
	"cmp"
	"time"

	"qnemesis/edn"
	"qnemesis/timeline"
)

// Setup describes a test when its run starts.
type Setup struct {
	Name        string   `edn:"name" json:"name"`
	Nodes       []string `edn:"nodes" json:"nodes"`
	Concurrency int      `edn:"concurrency" json:"concurrency"`
	Strategy    Strategy `edn:"strategy" json:"strategy"`
	Seed        int64    `edn:"seed" json:"seed"`
	Faults      []Fault  `edn:"faults" json:"faults"`
	// Healing lists the :f of offered ops that heal rather than harm.
	Healing []edn.Value `edn:"healing,omitempty" json:"healing,omitempty"`
	// Pairs say which offered op heals which, where their names don't.
	Pairs []Pair `edn:"pairs,omitempty" json:"pairs,omitempty"`
	// OneShot lists the :f of faults that leave nothing behind, and Idle those of ops that only look.
	OneShot []edn.Value `edn:"one-shot,omitempty" json:"one-shot,omitempty"`
	Idle    []edn.Value `edn:"idle,omitempty" json:"idle,omitempty"`
	// Ineffective lists the test's own values for a fault that did nothing.
	Ineffective []edn.Value `edn:"ineffective,omitempty" json:"ineffective,omitempty"`
	// FaultRate is the faults per minute that Random and JepsenMatched keep to.
	FaultRate float64 `edn:"fault-rate,omitempty" json:"fault-rate,omitempty"`
	// Triggers says that the client can arm triggers.
	Triggers bool `edn:"triggers?,omitempty" json:"triggers?,omitempty"`
	// After says that it can arm those that have an After, too.
	After bool `edn:"after?,omitempty" json:"after?,omitempty"`
	// RecoveryLimit is how long a healed cluster may fail its clients before that is a finding: a minute by default.
	RecoveryLimit time.Duration `edn:"recovery-limit,omitempty" json:"recovery-limit,omitempty"`
	// Delay is the longest pause of the test's own generator, which hints at its system's timers.
	Delay time.Duration `edn:"delay,omitempty" json:"delay,omitempty"`
	// ShortestHold and LongestHold bound how long Adaptive lets a fault stand.
	ShortestHold time.Duration `edn:"shortest-hold,omitempty" json:"shortest-hold,omitempty"`
	LongestHold  time.Duration `edn:"longest-hold,omitempty" json:"longest-hold,omitempty"`
	// Store is the folder where the test keeps its own results, if that is known already.
	Store string `edn:"store,omitempty" json:"store,omitempty"`
	// TargetSettings are those of a built-in target, as JSON, so that a finding replays without the run's folder.
	TargetSettings string `edn:"target-settings,omitempty" json:"target-settings,omitempty"`
	// Origin is how the test was started, so that a finding can say how to replay it.
	Origin *Origin `edn:"origin,omitempty" json:"origin,omitempty"`
	// Without turns parts of Adaptive off, to measure what each is worth.
	Without []Part `edn:"without,omitempty" json:"without,omitempty"`
}

// Fault is one kind of fault that the test allows.
type Fault struct {
	F edn.Value `edn:"f" json:"f"`
	// Values are the values allowed. With none, the test fills the value in.
	Values []edn.Value `edn:"values,omitempty" json:"values,omitempty"`
	// Undo heals the fault, which is not chosen again until then.
	Undo *Undo `edn:"undo,omitempty" json:"undo,omitempty"`
	// Effect lets specs such as :one be replaced by nodes. It defaults from
	// Jepsen's own names: :kill, :pause and :start-partition.
	Effect Effect `edn:"effect,omitempty" json:"effect,omitempty"`
}

// Does returns the fault's Effect, or the default for its name.
func (f *Fault) Does() Effect {
	return cmp.Or(f.Effect, map[string]Effect{"kill": Kill, "pause": Pause, "start-partition": Partition}[f.F.Name()])
}

// Undo is the op that heals a fault.
type Undo struct {
	F     edn.Value `edn:"f" json:"f"`
	Value edn.Value `edn:"value" json:"value"`
}

// Pair is the :f of an offered fault, and that of an op which heals it.
type Pair struct {
	Fault   edn.Value `edn:"fault" json:"fault"`
	Healing edn.Value `edn:"healing" json:"healing"`
}

// Effect is what a fault does to the nodes that it targets.
type Effect string

// The effects whose targets the engine can choose.
const (
	Kill      Effect = "kill"
	Pause     Effect = "pause"
	Partition Effect = "partition"
)

// Unnumbered is the number of a batch that has none, and so can't be told from a repeat.
const Unnumbered = timeline.Unnumbered

// Events is one node's events, complete up to Through.
type Events struct {
	Node    string        `edn:"node" json:"node"`
	Through time.Duration `edn:"through" json:"through"`
	Events  []Event       `edn:"events" json:"events"`
	// Sender names the process that numbers the batches, so that another can start again from 0.
	Sender  string  `edn:"sender,omitempty" json:"sender,omitempty"`
	Crashes []Crash `edn:"crashes,omitempty" json:"crashes,omitempty"`
	Health  *Health `edn:"health,omitempty" json:"health,omitempty"`
	// Folds are kept for the campaign's other agents.
	Folds []Fold `edn:"folds,omitempty" json:"folds,omitempty"`
}

// Crash is a sign that a node's process failed. It becomes a finding unless the history explains it.
type Crash struct {
	Time time.Duration `edn:"time" json:"time"`
	// Kind is Exit, or the name of what the log showed, such as "panic".
	Kind    string `edn:"kind" json:"kind"`
	Summary string `edn:"summary" json:"summary"`
	Excerpt string `edn:"excerpt,omitempty" json:"excerpt,omitempty"`
}

// Exit is the Kind of a Crash that only says that the process ended.
const Exit = "exit"

// Health is what has gone wrong with a node's observer since it started.
type Health struct {
	Dropped  int64    `edn:"dropped" json:"dropped"`
	Problems []string `edn:"problems,omitempty" json:"problems,omitempty"`
	// Watching lists what would have been an event, had it happened: "exits" and "stops" of a process that is alive at Through.
	Watching []string `edn:"watching,omitempty" json:"watching,omitempty"`
}

// Event is something that happened inside a node.
type Event struct {
	Time time.Duration `edn:"time" json:"time"`
	Kind string        `edn:"kind" json:"kind"`
	Send MessageID     `edn:"send,omitempty" json:"send,omitempty"`
	Recv MessageID     `edn:"recv,omitempty" json:"recv,omitempty"`
}

// MessageID joins a send to its receive; 0 is no message. On the wire it is
// any string or integer.
type MessageID uint64

// Request asks for the next fault. All ops up to Time have been sent.
type Request struct {
	Time   time.Duration `edn:"time" json:"time"`
	Offers []Offer       `edn:"offers,omitempty" json:"offers,omitempty"`
	// Declined is a decision that the test can no longer carry out.
	Declined int64 `edn:"declined,omitempty" json:"declined,omitempty"`
	// Resting says that the test takes no faults just now, as after its time limit.
	Resting bool `edn:"resting?,omitempty" json:"resting?,omitempty"`
}

// Offer is an op that the test's own generator would allow just now.
type Offer struct {
	F     edn.Value `edn:"f" json:"f"`
	Value edn.Value `edn:"value" json:"value"`
	Heals bool      `edn:"heals?,omitempty" json:"heals?,omitempty"`
	// Undoes lists the :f of the faults that it heals, where the client knows them.
	Undoes []edn.Value `edn:"undoes,omitempty" json:"undoes,omitempty"`
}

// Decision answers a Request: either Op at At, or nothing before WaitUntil.
type Decision struct {
	Op *Op            `edn:"op,omitempty" json:"op,omitempty"`
	At *time.Duration `edn:"at,omitempty" json:"at,omitempty"`
	// Offer is the position of Op among the offers of the request that first got it.
	Offer     *int          `edn:"offer,omitempty" json:"offer,omitempty"`
	WaitUntil time.Duration `edn:"wait-until,omitempty" json:"wait-until,omitempty"`
	// Prefer is an op that a replay wants among the offers, if the test's generator can give it.
	Prefer *Offer `edn:"prefer,omitempty" json:"prefer,omitempty"`
	// Speed is how many times faster than written JepsenMatched runs the test's own generator.
	Speed float64 `edn:"speed,omitempty" json:"speed,omitempty"`
	// Triggers are all the triggers armed from now on.
	Triggers []Trigger `edn:"triggers,omitempty" json:"triggers,omitempty"`
}

// Op is a nemesis op for the test to invoke.
type Op struct {
	Type edn.Value `edn:"type" json:"type"`
	F    edn.Value `edn:"f" json:"f"`
	// Value is absent when the test is to fill it in.
	Value    *edn.Value `edn:"value,omitempty" json:"value,omitempty"`
	Decision int64      `edn:"decision" json:"decision"`
	// Trigger is the firing that this op strikes at, if any.
	Trigger *Firing `edn:"trigger,omitempty" json:"trigger,omitempty"`
}

// Trigger asks for a Firing when an event of Kind happens on one of Nodes.
type Trigger struct {
	ID    int64    `edn:"id" json:"id"`
	Kind  string   `edn:"kind" json:"kind"`
	Nodes []string `edn:"nodes" json:"nodes"`
	// Freeze allows the process to be stopped at the event until the strike lands.
	Freeze bool `edn:"freeze?,omitempty" json:"freeze?,omitempty"`
	// After, if given, is a kind that must have happened on the same node, at most Within before.
	After  string        `edn:"after,omitempty" json:"after,omitempty"`
	Within time.Duration `edn:"within,omitempty" json:"within,omitempty"`
}

// Firing reports that a trigger's event happened.
type Firing struct {
	Trigger int64         `edn:"id" json:"id"`
	Kind    string        `edn:"kind" json:"kind"`
	Node    string        `edn:"node" json:"node"`
	Time    time.Duration `edn:"time" json:"time"`
	// Peer is the other end, when the event is a message.
	Peer   string `edn:"peer,omitempty" json:"peer,omitempty"`
	Frozen bool   `edn:"frozen?,omitempty" json:"frozen?,omitempty"`
	// After and Within are the trigger's.
	After  string        `edn:"after,omitempty" json:"after,omitempty"`
	Within time.Duration `edn:"within,omitempty" json:"within,omitempty"`
}

// Strike answers a Firing. Decision is the op that Next now gives; when it is
// 0 the trigger was no longer armed, and a frozen node must be released at once.
type Strike struct {
	Decision int64 `edn:"decision" json:"decision"`
	// Pauses says that the strike pauses the frozen node, so only its undo may resume it.
	Pauses bool `edn:"pauses?,omitempty" json:"pauses?,omitempty"`
	// Kills says that the strike kills the frozen node, so it should not run again.
	Kills bool `edn:"kills?,omitempty" json:"kills?,omitempty"`
	// Hold is how long to keep the node frozen otherwise, for the strike to land.
	Hold time.Duration `edn:"hold,omitempty" json:"hold,omitempty"`
}

// Verdict is what the test's checker said.
type Verdict struct {
	// Valid is true, false or :unknown.
	Valid edn.Value `edn:"valid?" json:"valid?"`
	// Summary names the sort of failure, such as an anomaly, so that repeats can be grouped.
	Summary string `edn:"summary,omitempty" json:"summary,omitempty"`
	// NeverSucceeded lists the :f that no op succeeded with, when Jepsen's checker/stats is all that is invalid.
	NeverSucceeded []edn.Value `edn:"never-succeeded,omitempty" json:"never-succeeded,omitempty"`
	// Crashed is the node, when the failure is a crash that the test saw for itself.
	Crashed string `edn:"crashed,omitempty" json:"crashed,omitempty"`
	// Evidence is the checker's account of a failure.
	Evidence string `edn:"evidence,omitempty" json:"evidence,omitempty"`
	// Time is when the failure was found, if that was before the end.
	Time time.Duration `edn:"time,omitempty" json:"time,omitempty"`
	// Exact says that Time is when the node crashed, and not only a time by which it had.
	Exact bool `edn:"exact?,omitempty" json:"exact?,omitempty"`
	// Grounds let the failure be explained.
	Grounds *Grounds `edn:"grounds,omitempty" json:"grounds,omitempty"`
	// Logs are the nodes' lines from around the times of the failures, and of the run's other findings.
	Logs []LogLine `edn:"logs,omitempty" json:"logs,omitempty"`
	// Others are failures of other sorts, which the first would hide if it came in every run.
	Others []Failure `edn:"others,omitempty" json:"others,omitempty"`
	// Store is the folder where the test keeps its own results.
	Store string `edn:"store,omitempty" json:"store,omitempty"`
	// Warnings are what the client wants a reader of the run to know.
	Warnings []string `edn:"warnings,omitempty" json:"warnings,omitempty"`
}

// Failure is one more that a checker found. Its fields are as in a Verdict.
type Failure struct {
	Summary  string        `edn:"summary,omitempty" json:"summary,omitempty"`
	Crashed  string        `edn:"crashed,omitempty" json:"crashed,omitempty"`
	Evidence string        `edn:"evidence,omitempty" json:"evidence,omitempty"`
	Time     time.Duration `edn:"time,omitempty" json:"time,omitempty"`
	Exact    bool          `edn:"exact?,omitempty" json:"exact?,omitempty"`
	Grounds  *Grounds      `edn:"grounds,omitempty" json:"grounds,omitempty"`
}
