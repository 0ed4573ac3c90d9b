package adaptive

import (
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy/episode"
)

// A round begins with a fault on a healed cluster, which leads it and sets its scale.
// Other faults may keep that company, and the round ends when they are all healed.

func (p *planner) inRound() bool {
	return slices.ContainsFunc(p.s.Holds, func(h hold) bool { return !h.Aside })
}

// standsAside is true of an offered fault, such as a removed member, in a test that has others to lead its rounds.
func standsAside(t turn, c fault.Choice) bool {
	return c.Move == fault.TakeOffer && slices.ContainsFunc(t.Setup().Faults, func(f protocol.Fault) bool { return f.Undo != nil })
}

// takeScale has the time that follows charged to a scale.
func (p *planner) takeScale(scale int) {
	p.s.Scale, p.s.Struck = scale, false
	// Other runs must see at once that it has been taken.
	p.campaign.scales.charge(scale, params.shortest, false)
}

// lead begins a round. Some faults are left to themselves, and some get much company.
func (p *planner) lead(t turn, length time.Duration) {
	p.s.LeadEnds, p.s.Quiet = t.Now()+length, min(1, p.steps.Random.Float64()/(1-params.aloneShare))
	p.s.Extras = nil
}

func (h hold) isLong() bool { return !h.Aside && h.Length > 2*params.timer }

// stirAfter brings more company once a long hold ends, while its victims are catching up.
func (p *planner) stirAfter(ended hold) {
	if ended.isLong() {
		p.s.Quiet /= 3
	}
}

// suits weighs a length for a fault.
func suits(length time.Duration, effect protocol.Effect, stopsCluster bool) float64 {
	timers, weight := float64(length)/float64(params.timer), 1.0
	if effect == protocol.Partition || effect == protocol.Pause {
		weight = min(1, timers*timers)
	}
	if stopsCluster {
		weight *= min(1, 1/(timers*timers))
	}
	return weight
}

// sideLength is that of a strike, or of a fault beside another, which it may outlast by a little.
func (p *planner) sideLength(t turn, effect protocol.Effect, brief bool) time.Duration {
	lengths := span{params.shortest, time.Duration(params.scaleRatio * float64(params.timer))}
	for _, h := range p.s.Holds {
		if !h.Aside {
			lengths.to = max(lengths.to, h.Until-t.Now()+params.timer)
		}
	}
	for p.uses(protocol.Pace) {
		if length := lengths.draw(p.steps.Random); p.steps.Random.Float64() < suits(length, effect, brief) {
			return bounded(length, t.Setup())
		}
	}
	return bounded(protocol.WindowLength, t.Setup())
}

// companyLength may be of the round's own scale, so that two nodes fall behind at once.
func (p *planner) companyLength(t turn, effect protocol.Effect, brief bool) time.Duration {
	length := p.sideLength(t, effect, brief)
	lengths, exists := spanOf(p.s.Scale, t.Setup())
	if exists && p.uses(protocol.Pace) && !brief && t.Now() < p.s.LeadEnds && p.steps.Random.Float64() < params.alikeShare {
		return max(length, lengths.draw(p.steps.Random))
	}
	return length
}

// untilCompany is how long it is before another fault may join the lead, or a long one that has outlasted it.
func (p *planner) untilCompany(t turn) (wait time.Duration) {
	left := p.s.LeadEnds - t.Now()
	for _, h := range p.s.Holds {
		if h.isLong() {
			left = max(left, h.Until-t.Now())
		}
	}
	for gaps := (span{params.shortest, min(max(2*left, 2*params.timer), 2*params.await)}); wait < left; {
		if wait += gaps.draw(p.steps.Random); wait < left && p.steps.Random.Float64() >= p.s.Quiet {
			return wait
		}
	}
	return protocol.MaxTime
}

// window lasts until the next chance to choose, or until something is due. It is drawn at
// every scale, since a fixed beat never lands in some phases of the system's own rhythm.
func (p *planner) window(t turn) episode.Window {
	due, inRound := protocol.MaxTime, p.inRound()
	for _, h := range p.s.Holds {
		due = min(due, h.Until-t.Now())
	}
	if started := p.s.Starting; started != nil && t.Faults().Lasts(started.Group) {
		due, inRound = min(due, started.Length), inRound || !started.Aside
	}
	var window episode.Window
	switch gaps := (span{params.shortest, 2 * params.timer}); {
	case p.s.Journey != nil:
		window.Length = p.s.Journey.due() - t.Now()
	case !p.uses(protocol.Pace):
		window.Length = protocol.WindowLength
	case len(p.extrasLeft(t)) > 0:
		window.Length = gaps.draw(p.steps.Random)
	case inRound:
		window.Length = p.untilCompany(t)
	case p.steps.Random.Float64() < params.burstShare:
		window.Length = gaps.draw(p.steps.Random)
	default:
		window = episode.Window{Length: params.await, Stay: gaps.draw(p.steps.Random)}
	}
	window.Length = max(0, min(window.Length, due))
	return window
}
