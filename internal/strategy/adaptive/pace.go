package adaptive

import (
	"cmp"
	"math"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
)

// pace is how quickly the system under test recovers.
type pace struct {
	Recovery time.Duration `cbor:"recovery"`
	// Episodes counts across runs, as a short run has only one.
	Episodes int `cbor:"episodes"`
}

func (p *pace) beat() time.Duration { return cmp.Or(p.Recovery, params.firstBeat) }

func (p *pace) recoveredIn(took time.Duration) {
	if beat := p.beat(); took > beat {
		p.Recovery = min(params.maxBeat, beat+beat/params.beatRise)
	} else {
		p.Recovery = max(params.minBeat, beat-beat/params.beatFall)
	}
}

// nextIsSlow alternates quick and slow episodes, since bugs of timing need many faults and bugs of sequence need lasting ones.
func (p *pace) nextIsSlow() bool {
	p.Episodes++
	return p.Episodes%2 == 0
}

func (p *planner) slow() bool {
	_, faulting := p.steps.Episode()
	return p.s.Slow && faulting
}

// appetite counts the client ops that completed and that succeeded, and slowly forgets them.
type appetite struct {
	Completed float64 `cbor:"completed"`
	OK        float64 `cbor:"ok"`
}

func (a *appetite) noteStep(elapsed time.Duration, ops protocol.ByType) {
	kept := math.Exp(-elapsed.Seconds() / params.clientMemory.Seconds())
	a.Completed = a.Completed*kept + float64(ops.OK+ops.Fail+ops.Info)
	a.OK = a.OK*kept + float64(ops.OK)
}

func (a *appetite) starving() bool { return a.OK < params.starvingShare*a.Completed }

// beat is the unit of a step's length.
func (p *planner) beat() time.Duration {
	if !p.uses(protocol.Pace) {
		return protocol.WindowLength
	}
	return p.campaign.pace.beat()
}

// window is that of a step which leaves a condition. It is jittered, since a fixed beat never lands in some
// phases of the system's own rhythm. A patient step must arm no trigger, which would cut it short.
func (p *planner) window(v strategy.View, then fault.Condition) (window episode.Window, patient bool) {
	if !p.uses(protocol.Pace) {
		return episode.Window{Length: p.beat()}, false
	}
	draw, canWork := p.steps.Random.Float64, then.LeavesMajority()
	if canWork && p.s.Clients.starving() {
		return p.patientWindow(), true
	}
	if draw() < params.burstShare {
		return episode.Window{Length: p.beats(params.shortestStay * draw())}, false
	}
	stay, await := math.Pow(params.shortestStay, draw()), params.await
	switch {
	case then.Healed():
		await = params.healedAwait
	case canWork && !p.inOutage(v) && draw() < params.patientShare:
		return p.patientWindow(), true
	case canWork && p.slow():
		await = params.slowAwait
	case !canWork && !p.slow():
		await = params.stoppedAwait
	}
	return episode.Window{Length: p.about(await), Stay: p.beats(params.stayShare * stay)}, false
}

func (p *planner) patientWindow() episode.Window {
	return episode.Window{Length: p.beats(params.patientAwait), Stay: p.about(params.patientStay)}
}

func (p *planner) beats(n float64) time.Duration { return time.Duration(n * float64(p.beat())) }

func (p *planner) about(beats float64) time.Duration {
	return p.beats(beats * (0.5 + p.steps.Random.Float64()))
}

func (p *planner) timeRecovery(v strategy.View, op strategy.ClientOp) {
	if op.Type != edn.OK {
		return
	}
	p.steps.Working(v, op.Time, p.beat()/params.graceParts)
	clients, faults := v.Judge().Clients(), v.Faults()
	stalled := clients.OK > 0 && clients.LastFailure > clients.LastOK && faults.Latest()-clients.LastOK > params.minBeat
	if !stalled {
		return
	}
	// Under faults, the next op cuts slow recoveries short, so only those of a healed cluster are timed.
	if _, busy := faults.Busy(); !busy && faults.Condition().Healed() {
		p.campaign.pace.recoveredIn(op.Time - faults.Latest())
	}
}

// inOutage reports whether clients that once succeeded have stopped doing so.
func (p *planner) inOutage(v strategy.View) bool {
	clients := v.Judge().Clients()
	return clients.OK > 0 && v.Now()-clients.LastOK > p.beat()
}
