package adaptive

import (
	"fmt"
	"slices"
	"time"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/episode"
	"qnemesis/timeline"
)

// journey is a route that is being followed.
type journey struct {
	Goal timeline.Kind `cbor:"goal"`
	// Legs are those still to come. Their times, and End, are the run's.
	Legs []leg         `cbor:"legs"`
	End  time.Duration `cbor:"end"`
	// Limit is the neglect up to which the goal's spots are armed.
	Limit   float64 `cbor:"limit"`
	Arrived bool    `cbor:"arrived"`
	// Stays says that it has no legs, and only waits.
	Stays bool `cbor:"stays"`
}

func (j *journey) isFor(o owed) bool { return o.spot.Occasion == j.Goal && o.level <= j.Limit }

func (j *journey) due() time.Duration {
	if len(j.Legs) > 0 {
		return j.Legs[0].At
	}
	return j.End
}

// bestJourney is to the occasion that has most to strike at for the time that it takes to reach. It is nil if none is worth going to.
func (p *planner) bestJourney(t turn) (best *journey, most float64) {
	if !p.canStrike(t) || !p.uses(protocol.Summaries) || p.inRound() || t.Pending() != nil {
		return nil, 0
	}
	all, atHand := p.rank(t, t.Faults().Condition())
	worths := make([]float64, len(p.campaign.atlas.Kinds))
	for _, o := range all {
		worths[o.spot.Occasion] += max(0, 1/o.level-1/atHand)
		if o.level < untried && !p.campaign.atlas.isAtHand(o.spot) {
			worths[o.spot.Occasion] += 1 / o.level
		}
	}
	for kind, worth := range worths {
		if worth == 0 || p.campaign.routes[timeline.Kind(kind)] == nil {
			continue
		}
		r := p.campaign.routes[timeline.Kind(kind)]
		chance := (r.Hits + 1) / (r.Hits + r.Misses + 1)
		if worth *= chance * chance / (r.Took + 2*params.timer).Seconds(); worth > most {
			best, most = &journey{Goal: timeline.Kind(kind), Legs: r.Legs, End: t.Now() + r.Took + params.timer, Limit: max(untried, atHand)}, worth
		}
	}
	return best, most
}

func (p *planner) setOut(t turn, going *journey) episode.Move {
	p.s.Journey, going.Legs = going, slices.Clone(going.Legs)
	for i := range going.Legs {
		going.Legs[i].At += t.Now()
	}
	first := going.Legs[0].Length
	p.takeScale(scaleOf(first))
	p.lead(t, first)
	move, _ := p.travel(t)
	return move
}

// stay follows a kill in an occasion that takes long to reach. A node that comes back often
// starts on it again, as on a snapshot that it hadn't finished, and its next spot is then had for little.
func (p *planner) stay(t turn, struck *spot, down time.Duration) {
	wait := 3 * params.timer
	if r := p.campaign.routes[struck.Occasion]; r == nil || r.Took < wait || !p.uses(protocol.Summaries) || p.campaign.atlas.isAtHand(struck) {
		return
	}
	all, atHand := p.rank(t, t.Faults().Condition().Mended())
	staying := &journey{Goal: struck.Occasion, End: t.Now() + down + wait, Limit: max(untried, atHand), Stays: true}
	if slices.ContainsFunc(all, staying.isFor) {
		p.endJourney()
		p.s.Journey = staying
	}
}

func (p *planner) endJourney() {
	going := p.s.Journey
	if p.s.Journey = nil; going == nil || going.Stays {
		return
	}
	if r := p.campaign.routes[going.Goal]; r != nil && going.Arrived {
		r.Hits++
	} else if r != nil {
		r.Misses, r.Missed = r.Misses+1, true
	}
}

// arrive takes an occasion that has begun.
func (p *planner) arrive(kind timeline.Kind) {
	if going := p.s.Journey; going != nil && going.Goal == kind {
		going.Arrived = true
	}
}

// travel takes the journey's next fault if it is due and the test allows it, and otherwise waits.
func (p *planner) travel(t turn) (episode.Move, bool) {
	going := p.s.Journey
	if going == nil {
		return episode.Move{}, false
	}
	if p.campaign.routes[going.Goal] == nil || going.Arrived || t.Now() >= going.End {
		p.endJourney()
		return episode.Move{}, false
	}
	for len(going.Legs) > 0 && going.Legs[0].At <= t.Now() {
		next := going.Legs[0]
		going.Legs = going.Legs[1:]
		if choice, found := p.anyOf(t.all, func(c fault.Choice) bool { return c.Allowed && c.Name == next.Name }); found {
			move := p.start(t, choice, next.Aim, bounded(next.Length, t.Setup()))
			move.Why = fmt.Sprintf("%s%v, to go back to %s", next.Name, next.Aim, t.Kinds().Name(going.Goal))
			return move, true
		}
	}
	return episode.Move{Step: strategy.Step{Why: "waiting for " + t.Kinds().Name(going.Goal)}}, true
}
