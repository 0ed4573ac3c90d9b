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

// maxLegs is how many faults a route has. Most bugs need no more than three.
const maxLegs = 4

// leg is a fault, by the role of its nodes and not their names.
type leg struct {
	Group string `cbor:"group"`
	Name  string `cbor:"name"`
	Aim   aim    `cbor:"aim"`
	// At is when it landed: in the run, or since the start of a route.
	At     time.Duration `cbor:"at"`
	Length time.Duration `cbor:"length"`
	Aside  bool          `cbor:"aside"`
}

// route is the faults that once led to an occasion.
type route struct {
	Legs []leg `cbor:"legs"`
	// Took is when the occasion came.
	Took time.Duration `cbor:"took"`
	// Hits and Misses count the returns to the occasion. Missed says that the last, by these legs, failed.
	Hits   float64 `cbor:"hits"`
	Misses float64 `cbor:"misses"`
	Missed bool    `cbor:"missed"`
}

type routes map[timeline.Kind]*route

// journey is a route that is being followed.
type journey struct {
	Goal timeline.Kind `cbor:"goal"`
	// Legs are those still to come. Their times, and End, are the run's.
	Legs []leg         `cbor:"legs"`
	End  time.Duration `cbor:"end"`
	// Limit is the neglect up to which the goal's spots are armed.
	Limit   float64 `cbor:"limit"`
	Arrived bool    `cbor:"arrived"`
}

func (j *journey) due() time.Duration {
	if len(j.Legs) > 0 {
		return j.Legs[0].At
	}
	return j.End
}

func (p *planner) extendTrail(landed leg) {
	p.s.Trail = append(p.s.Trail[max(0, len(p.s.Trail)+1-2*maxLegs):], landed)
}

// noteRoute keeps what led to an occasion: the oldest fault that was still felt, and the latest since.
func (p *planner) noteRoute(kind timeline.Kind, at time.Duration) {
	p.arrive(kind)
	known := p.campaign.routes[kind]
	if known != nil && !known.Missed {
		return
	}
	legs := slices.DeleteFunc(slices.Clone(p.s.Trail), func(l leg) bool { return l.At > at+params.timer/2 })
	first := slices.IndexFunc(legs, func(l leg) bool { return at < l.At+l.Length+params.timer })
	if first < 0 || at-legs[first].At > params.longestRoute {
		return
	}
	legs = slices.Concat(legs[first:first+1], legs[max(first+1, len(legs)+1-maxLegs):])
	start := legs[0].At
	for i := range legs {
		legs[i].At -= start
	}
	if known == nil {
		known = &route{}
		p.campaign.routes[kind] = known
	}
	known.Legs, known.Took, known.Missed = legs, max(0, at-start), false
}

// bestJourney is to the occasion that has most to strike at for the time that it takes to reach. It is nil if none is behind those at hand.
func (p *planner) bestJourney(t turn) (best *journey) {
	if !p.canStrike(t) || !p.uses(protocol.Summaries) || p.inRound() || t.Pending() != nil {
		return nil
	}
	all, atHand := p.rank(t, t.Faults().Condition())
	worths, most := make([]float64, len(p.campaign.atlas.Kinds)), 0.0
	for _, o := range all {
		worths[o.spot.Key.occasion()] += max(0, 1/o.level-1/atHand)
	}
	for kind, worth := range worths {
		if worth == 0 || p.campaign.routes[timeline.Kind(kind)] == nil {
			continue
		}
		r := p.campaign.routes[timeline.Kind(kind)]
		chance := (r.Hits + 1) / (r.Hits + r.Misses + 1)
		if worth *= chance * chance / (r.Took + 2*params.timer).Seconds(); worth > most {
			best, most = &journey{Goal: timeline.Kind(kind), Legs: r.Legs, End: t.Now() + r.Took + params.timer, Limit: atHand}, worth
		}
	}
	return best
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
	r := p.campaign.routes[going.Goal]
	if r == nil || going.Arrived || t.Now() >= going.End {
		if p.s.Journey = nil; r != nil && going.Arrived {
			r.Hits++
		} else if r != nil {
			r.Misses, r.Missed = r.Misses+1, true
		}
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
