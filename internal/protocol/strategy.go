package protocol

// Strategy names a way of choosing faults.
type Strategy string

// The strategies.
const (
	// Adaptive is the best Q-learner that we have.
	Adaptive Strategy = "adaptive"
	// Paper is the algorithm of "Greybox Fuzzing of Distributed Systems", as published.
	Paper Strategy = "paper"
	// Random chooses among Adaptive's legal actions by chance: the control.
	Random Strategy = "random"
	// Jepsen leaves the faults to the test's own generator, and only measures.
	Jepsen Strategy = "jepsen"
	// JepsenMatched is Jepsen with its delays rescaled to a given fault rate.
	JepsenMatched Strategy = "jepsen-matched"
	// Replay plays a schedule. Only a server that was given one starts its runs.
	Replay Strategy = "replay"
)

// Watches reports whether the test's own generator chooses the faults.
func (s Strategy) Watches() bool { return s == Jepsen || s == JepsenMatched }

// Part is a part of Adaptive that can be turned off.
type Part string

// The parts.
const (
	// Pace is jitter, bursts and following the system. Without it, steps keep a fixed beat.
	Pace Part = "pace"
	// Masking leaves out actions that can't be taken. Without it, choosing one wastes the step.
	Masking Part = "masking"
	// Triggers strike at events.
	Triggers Part = "triggers"
	// Summaries are the happens-before pairs in the reward.
	Summaries Part = "summaries"
	// Learning is the Q-values. Without it, choices follow the prior.
	Learning Part = "learning"
)

// Parts lists the parts.
func Parts() []Part { return []Part{Pace, Masking, Triggers, Summaries, Learning} }
