package adaptive

import (
	"cmp"
	"slices"
	"time"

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

func (p *planner) extendTrail(landed leg) {
	p.s.Trail = append(p.s.Trail[max(0, len(p.s.Trail)+1-2*maxLegs):], landed)
}

// noteRoute keeps what led to an occasion. Its likeliest cause is tried first, and after a miss all that was then felt.
func (p *planner) noteRoute(kind timeline.Kind, at time.Duration) {
	// Events come late, so one that ends a stay may be the very one that began it.
	if going := p.s.Journey; going != nil && !going.Stays {
		p.arrive(kind)
	}
	known := cmp.Or(p.campaign.routes[kind], &route{Missed: true})
	if !known.Missed {
		return
	}
	trail := slices.DeleteFunc(slices.Clone(p.s.Trail), func(l leg) bool { return l.At > at+params.timer/2 })
	legs := likeliestCause(trail, at)
	if legs == nil || int(known.Misses)%2 == 1 {
		legs = allThatIsFelt(trail, at)
	}
	if legs == nil || at-legs[0].At > params.longestRoute {
		return
	}
	legs = slices.Concat(legs[:1], legs[max(1, len(legs)+1-maxLegs):])
	start := legs[0].At
	for i := range legs {
		legs[i].At -= start
	}
	known.Legs, known.Took, known.Missed = legs, max(0, at-start), false
	p.campaign.routes[kind] = known
}

// likeliestCause is the longest fault that has just ended, or an op that doesn't stand. The ops of that sort
// which came during a fault go with it, since they may be the load that left its victim behind.
func likeliestCause(trail []leg, at time.Duration) []leg {
	ended := slices.DeleteFunc(slices.Clone(trail), func(l leg) bool {
		since := at - l.At - l.Length
		return since < -params.timer/2 || since > params.timer+min(l.Length, params.timer)
	})
	if len(ended) == 0 {
		return nil
	}
	slices.Reverse(ended)
	cause := slices.MaxFunc(ended, func(a, b leg) int { return cmp.Compare(a.Length, b.Length) })
	// Less than the whole of a very long one is likely to do.
	spare := max(0, cause.Length-params.longestRoute/2)
	cause.At, cause.Length = cause.At+spare, cause.Length-spare
	return append([]leg{cause}, slices.DeleteFunc(slices.Clone(trail), func(l leg) bool {
		return l.Length > 0 || l.At <= cause.At || l.At > cause.At+cause.Length
	})...)
}

// allThatIsFelt begins with the oldest fault that is.
func allThatIsFelt(trail []leg, at time.Duration) []leg {
	if first := slices.IndexFunc(trail, func(l leg) bool { return at < l.At+l.Length+params.timer }); first >= 0 {
		return trail[first:]
	}
	return nil
}
