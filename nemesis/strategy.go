// Package nemesis is the engine that chooses faults: a Campaign learns, and
// each Run of it turns a test's history and node events into decisions.
//
// The engine is pure. It has no clock, goroutine or I/O, time arrives with the
// input, and the same seed and inputs give the same decisions. Rejected input
// changes nothing.
package nemesis

// Strategy is a way of choosing faults.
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
)

// Watches reports whether the test's own generator chooses the faults.
func (s Strategy) Watches() bool { return s == Jepsen || s == JepsenMatched }
