package nemesis

import (
	"cmp"
	"math"
	"time"
)

// defaultFaultRate is what a control keeps to when it isn't told: about Adaptive's on a Raft store, in faults per minute.
const defaultFaultRate = 40

// rateKeeper holds a control to a given fault rate, by scaling its delays.
type rateKeeper struct {
	Faults float64
	// Owed is the faults that the rate has called for so far.
	Owed float64
	// Minutes is the time that has passed for the control, which is the real time times its speed.
	Minutes float64
}

func (k *rateKeeper) pass(elapsed time.Duration, rate float64, strategy Strategy) {
	if strategy == Random || strategy == JepsenMatched {
		k.Minutes += elapsed.Minutes() * k.speed(rate, strategy)
		k.Owed += elapsed.Minutes() * cmp.Or(rate, defaultFaultRate)
	}
}

// speed divides the wanted rate by the control's own, as measured so far, and
// leans a little to make up for what it is behind or ahead.
func (k *rateKeeper) speed(rate float64, strategy Strategy) float64 {
	const priorFaults, leanFaults, maxSpeed = 4, 10, 100
	ownRate := 6.0 // two of Jepsen's packages at its default interval
	if strategy == Random {
		ownRate = 22 // at firstBeat, with Jepsen's usual faults
	}
	ownRate = (k.Faults + priorFaults) / (k.Minutes + priorFaults/ownRate)
	lean := math.Exp(max(-1, min(1, (k.Owed-k.Faults)/leanFaults)))
	return max(1.0/maxSpeed, min(maxSpeed, cmp.Or(rate, defaultFaultRate)/ownRate*lean))
}
