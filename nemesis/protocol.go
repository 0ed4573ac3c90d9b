package nemesis

import "qnemesis/internal/protocol"

// Setup describes a test when its run starts.
type Setup = protocol.Setup

// Fault is one kind of fault that the test allows.
type Fault = protocol.Fault

// Undo is the op that heals a fault.
type Undo = protocol.Undo

// Pair is the :f of an offered fault, and that of an op which heals it.
type Pair = protocol.Pair

// Effect is what a fault does to the nodes that it targets.
type Effect = protocol.Effect

// Events is one node's events, complete up to Through.
type Events = protocol.Events

// Crash is a sign that a node's process failed. It becomes a finding unless the history explains it.
type Crash = protocol.Crash

// Health is what has gone wrong with a node's observer since it started.
type Health = protocol.Health

// Event is something that happened inside a node.
type Event = protocol.Event

// MessageID joins a send to its receive; 0 is no message. On the wire it is
// any string or integer.
type MessageID = protocol.MessageID

// Request asks for the next fault. All ops up to Time have been sent.
type Request = protocol.Request

// Offer is an op that the test's own generator would allow just now.
type Offer = protocol.Offer

// Decision answers a Request: either Op at At, or nothing before WaitUntil.
type Decision = protocol.Decision

// Op is a nemesis op for the test to invoke.
type Op = protocol.Op

// Trigger asks for a Firing when an event of Kind happens on one of Nodes.
type Trigger = protocol.Trigger

// Firing reports that a trigger's event happened.
type Firing = protocol.Firing

// Strike answers a Firing. Decision is the op that Next now gives; when it is
// 0 the trigger was no longer armed, and a frozen node must be released at once.
type Strike = protocol.Strike

// Verdict is what the test's checker said.
type Verdict = protocol.Verdict

// Failure is one more that a checker found.
type Failure = protocol.Failure

// Document is a run's results so far.
type Document = protocol.Document

// ByType counts ops by their :type.
type ByType = protocol.ByType

// Agent is the state of one node's observer.
type Agent = protocol.Agent

// Finding is something wrong with the system under test. Repeats of it are counted, not listed.
type Finding = protocol.Finding

// StruckPair counts the times that a fault hit a node just after a kind of event there.
type StruckPair = protocol.StruckPair

// Records are the steps, windows and traces that have closed.
type Records = protocol.Records

// Step is one decision and what came of it, or one op of the test's own generator.
type Step = protocol.Step

// Window is a fixed span of a run. Every strategy is measured on the same
// spans, so that a faster pace doesn't count as more states by itself.
type Window = protocol.Window

// Trace is the stretch of the timeline that leads up to a finding, in causal order.
type Trace = protocol.Trace

// TraceEvent is an event of a Trace. Its messages are numbered from 1 in the order of their sends.
type TraceEvent = protocol.TraceEvent

// Strategy names a way of choosing faults.
type Strategy = protocol.Strategy

// Part is a part of Adaptive that can be turned off.
type Part = protocol.Part

// The strategies. docs/strategies.md describes them.
const (
	Adaptive      = protocol.Adaptive
	Paper         = protocol.Paper
	Random        = protocol.Random
	Jepsen        = protocol.Jepsen
	JepsenMatched = protocol.JepsenMatched
)

// The parts of Adaptive.
const (
	Pace      = protocol.Pace
	Masking   = protocol.Masking
	Triggers  = protocol.Triggers
	Summaries = protocol.Summaries
	Learning  = protocol.Learning
)

// The effects whose targets the engine can choose.
const (
	Kill      = protocol.Kill
	Pause     = protocol.Pause
	Partition = protocol.Partition
)

const (
	// Unnumbered is the number of a batch that has none, and so can't be told from a repeat.
	Unnumbered = protocol.Unnumbered
	// Exit is the Kind of a Crash that only says that the process ended.
	Exit = protocol.Exit
	// WindowLength is the span of a Window: the published length of a step.
	WindowLength = protocol.WindowLength
)

// Parts lists the parts.
func Parts() []Part { return protocol.Parts() }

// NamedMessage returns the MessageID that a string or integer on the wire
// stands for. A positive integer stands for itself.
func NamedMessage(name string) MessageID { return protocol.NamedMessage(name) }
