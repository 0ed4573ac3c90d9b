package nemesis

import (
	"cmp"
	"math"
	"time"
)

const (
	firstBeat = 1500 * time.Millisecond
	minBeat   = 500 * time.Millisecond
	maxBeat   = 15 * time.Second
	// burstShare of the steps are over almost at once, so that faults also come in quick succession.
	burstShare = 0.25
)

// pace is how quickly the system under test recovers.
type pace struct{ Recovery time.Duration }

func (p *pace) recoveredIn(took time.Duration) {
	p.Recovery = (7*cmp.Or(p.Recovery, firstBeat) + took) / 8
}

// beat is the usual length of a step.
func (r *Run) beat() time.Duration {
	switch {
	case r.strategy() == Random:
		return time.Duration(float64(firstBeat) / r.campaign.s.Rate.speed(r.s.Setup.FaultRate, Random))
	case !r.uses(Pace):
		return WindowLength
	}
	return min(maxBeat, max(minBeat, cmp.Or(r.campaign.s.Pace.Recovery, firstBeat)))
}

// stepLength is jittered, since a fixed beat never lands in some phases of the system's own rhythm.
func (r *Run) stepLength() time.Duration {
	if !r.uses(Pace) {
		return r.beat()
	}
	factor := 0.3 + 1.7*r.random.Float64()
	if r.random.Float64() < burstShare {
		factor /= 10
	}
	return time.Duration(factor * float64(r.beat()))
}

func (r *Run) restLength() time.Duration { return max(minBeat, r.beat()) }

// defaultFaultRate is what JepsenMatched keeps to when it isn't told, in faults per minute.
const defaultFaultRate = 15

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
	const priorFaults, leanFaults, maxSpeed = 4, 20, 100
	ownRate := 6.0 // two of Jepsen's packages at its default interval
	if strategy == Random {
		if rate == 0 {
			return 1
		}
		ownRate = defaultFaultRate
	}
	ownRate = (k.Faults + priorFaults) / (k.Minutes + priorFaults/ownRate)
	lean := math.Exp(max(-1, min(1, (k.Owed-k.Faults)/leanFaults)))
	return max(1.0/maxSpeed, min(maxSpeed, cmp.Or(rate, defaultFaultRate)/ownRate*lean))
}
