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
	burstShare = 0.2
	// patientShare of the faults on a working cluster are left alone long enough for it to fail over and carry on.
	patientShare = 0.15
	// The other steps wait about awaitBeats for a client to succeed, and then stay for shortestStay to one beat.
	awaitBeats   = 0.7
	shortestStay = 0.1
	// A healed cluster is given longer to recover, and so is any in a slow episode. One without a majority is given little.
	healedBeats  = 1.2
	slowBeats    = 1.6
	stoppedBeats = 0.2
	// stayShare shortens adaptive's stays.
	stayShare = 0.6
)

// pace is how quickly the system under test recovers.
type pace struct{ Recovery time.Duration }

// recoveredIn tracks the time that four recoveries in five stay under.
func (p *pace) recoveredIn(took time.Duration) {
	estimate := cmp.Or(p.Recovery, firstBeat)
	if took > estimate {
		p.Recovery = min(maxBeat, estimate+estimate/10)
	} else {
		p.Recovery = max(minBeat, estimate-estimate/40)
	}
}

// timing says how long a step's window stays open after its op completes.
type timing struct {
	// Length is the whole of it, unless a client succeeds before then and Stay is set.
	Length time.Duration
	// Stay is how long to let the system work once it does: a fault needs
	// time to leave a node behind, and an outage teaches nothing after a while.
	Stay time.Duration
	// Working is when a client first succeeded after the op, or 0.
	Working time.Duration
	// Patient steps arm no trigger, which would cut them short.
	Patient bool
}

// beat is the unit of a step's length.
func (r *Run) beat() time.Duration {
	switch {
	case r.strategy() == Random:
		return time.Duration(float64(firstBeat) / r.campaign.s.Rate.speed(r.s.Setup.FaultRate, Random))
	case !r.uses(Pace):
		return WindowLength
	}
	return cmp.Or(r.campaign.s.Pace.Recovery, firstBeat)
}

// stepTiming is jittered, since a fixed beat never lands in some phases of the system's own rhythm.
func (r *Run) stepTiming() timing {
	if !r.uses(Pace) {
		return timing{Length: r.beat()}
	}
	then := r.afterStep()
	canWork := then.leavesMajority(&r.s.Setup)
	if canWork && r.s.Clients.starving() {
		return r.patientTiming()
	}
	if r.random.Float64() < burstShare {
		return timing{Length: r.beats(shortestStay * r.random.Float64())}
	}
	stay, await := math.Pow(shortestStay, r.random.Float64()), awaitBeats
	switch {
	case r.strategy() == Random:
		return timing{Length: r.beats(stay) + r.about(awaitBeats)}
	case then.healed():
		await = healedBeats
	case canWork && !r.inOutage() && r.random.Float64() < patientShare:
		return r.patientTiming()
	case canWork && r.s.Episode.Slow:
		await = slowBeats
	case !canWork && !r.s.Episode.Slow:
		await = stoppedBeats
	}
	return timing{Length: r.about(await), Stay: r.beats(stayShare * stay)}
}

func (r *Run) patientTiming() timing {
	return timing{Length: r.beats(2), Stay: r.about(1), Patient: true}
}

func (r *Run) beats(n float64) time.Duration { return time.Duration(n * float64(r.beat())) }

func (r *Run) about(beats float64) time.Duration { return r.beats(beats * (0.5 + r.random.Float64())) }

// paceSuccess takes a client's success, before it is counted.
func (r *Run) paceSuccess(at time.Duration) {
	step, seen := &r.s.Step, &r.s.Clients
	// An op that was all but done when the fault landed says nothing.
	if step.Phase == observing && step.Timing.Working == 0 && at > step.Record.Completed+r.beat()/10 {
		step.Timing.Working = at
	}
	// Under faults, the next op cuts slow recoveries short, so only those of a healed cluster are timed.
	stalled := seen.OK > 0 && seen.LastFailure > seen.LastOK && r.s.LastNemesisOp-seen.LastOK > minBeat
	if stalled && r.s.Busy.F == "" && r.s.Condition.healed() {
		r.campaign.s.Pace.recoveredIn(at - r.s.LastNemesisOp)
	}
}

// windowEnd returns when the step's window closes, and whether a client's success could still move that.
func (s *step) windowEnd() (end time.Duration, awaiting bool) {
	if s.Timing.Stay > 0 && s.Timing.Working > 0 {
		return s.Timing.Working + s.Timing.Stay, false
	}
	return s.Record.Completed + s.Timing.Length, s.Timing.Stay > 0
}

// inOutage reports whether clients that once succeeded have stopped doing so.
func (r *Run) inOutage() bool {
	seen := &r.s.Clients
	return seen.OK > 0 && r.s.Now-seen.LastOK > r.beat()
}
