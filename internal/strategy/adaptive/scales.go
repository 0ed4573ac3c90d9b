package adaptive

import (
	"math"
	"math/rand/v2"
	"time"

	"qnemesis/internal/protocol"
)

// A system has timers at several scales: heartbeats, elections, leases, snapshots and sessions.
// So the time is shared among scales of length, of which the first is the test's own.
const (
	ownScale   = 0
	scaleCount = 6
)

// span is a range of lengths.
type span struct{ from, to time.Duration }

// draw is as likely to give any doubling as another.
func (s span) draw(random *rand.Rand) time.Duration {
	return time.Duration(float64(s.from) * math.Pow(float64(s.to)/float64(s.from), random.Float64()))
}

func (s span) middle() time.Duration {
	return time.Duration(math.Sqrt(float64(s.from) * float64(s.to)))
}

// bounded keeps a length to what the user allows.
func bounded(length time.Duration, setup *protocol.Setup) time.Duration {
	if setup.LongestHold > 0 {
		length = min(length, setup.LongestHold)
	}
	return max(length, setup.ShortestHold)
}

// spanOf returns a scale's lengths, and false if the run has no such scale.
func spanOf(scale int, setup *protocol.Setup) (span, bool) {
	from := time.Duration(float64(params.shortest) * math.Pow(params.scaleRatio, float64(scale-1)))
	to := time.Duration(float64(from) * params.scaleRatio)
	if scale == ownScale {
		// Its author chose the delay to outlast something.
		from, to = setup.Delay, setup.Delay*2
	}
	return span{bounded(from, setup), bounded(to, setup)}, from >= params.shortest
}

// scales shares a campaign's time by weighted fair queueing.
type scales [scaleCount]struct {
	// Used is the time that the scale has had, over its share then.
	Used float64 `cbor:"used"`
	// Yield is the rarity of what it has brought out in so many Seconds. Both fade.
	Yield   float64 `cbor:"yield"`
	Seconds float64 `cbor:"seconds"`
	// Struck is how many of those were in rounds that a strike led.
	Struck float64 `cbor:"struck"`
}

func (s *scales) share(scale int) float64 {
	rate := func(i int) float64 { return (s[i].Yield + 1) / (s[i].Seconds + params.atHand.Seconds()) }
	total := 0.0
	for i := range s {
		total += rate(i)
	}
	return params.floorShare + (1-scaleCount*params.floorShare)*rate(scale)/total
}

// due returns the scale that is furthest behind. A long one waits until it is owed half of a hold, but for the test's own.
func (s *scales) due(setup *protocol.Setup) (due int) {
	least := math.Inf(1)
	for scale := range s {
		lengths, exists := spanOf(scale, setup)
		used := s[scale].Used
		if scale != ownScale {
			used += lengths.middle().Seconds() / 2 / s.share(scale)
		}
		if exists && used < least {
			due, least = scale, used
		}
	}
	return due
}

func isShort(scale int) bool { return scale != ownScale && scale <= scaleOf(2*params.timer) }

// strikesAreAhead reports whether they have had more than their share of the short scales' time.
func (s *scales) strikesAreAhead() bool {
	ahead := 0.0
	for scale := range s {
		if isShort(scale) {
			ahead += s[scale].Struck - params.strikeShare*s[scale].Seconds
		}
	}
	return ahead > 0
}

func (s *scales) charge(scale int, spent time.Duration, struck bool) {
	seconds := spent.Seconds()
	kept := math.Exp(-seconds / params.memory.Seconds())
	for i := range s {
		s[i].Yield, s[i].Seconds, s[i].Struck = s[i].Yield*kept, s[i].Seconds*kept, s[i].Struck*kept
	}
	s[scale].Used += seconds / s.share(scale)
	if s[scale].Seconds += seconds; struck {
		s[scale].Struck += seconds
	}
}

// scaleOf returns the scale, other than the test's own, that has a length.
func scaleOf(length time.Duration) int {
	ratio := max(1, float64(length)/float64(params.shortest))
	return min(scaleCount-1, 1+int(math.Log(ratio)/math.Log(params.scaleRatio)))
}
