package target

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// offerRetry is how soon a membership package with nothing legal looks again.
const offerRetry = time.Second

// schedule is the generator of jepsen.nemesis.combined: packages, each with its
// own stagger, of which the one that is due soonest gets the nemesis thread.
type schedule struct {
	rand     *rand.Rand
	interval time.Duration
	packages []*nemesisPackage
	// The schedule's own time passes speed times faster than the run's.
	speed     float64
	time, now time.Duration
}

// nemesisPackage is a staggered mix of flip-flops or, with none, the membership package.
type nemesisPackage struct {
	flipFlops []flipFlop
	due       time.Duration
}

type flipFlop struct {
	nemesis.Fault
	active bool
}

func newSchedule(setup nemesis.Setup, interval time.Duration) *schedule {
	s := &schedule{rand: Rand(setup.Seed, "schedule"), interval: interval, speed: 1}
	var db []flipFlop
	for _, fault := range setup.Faults {
		if f := fault.F.Name(); f == Kill || f == Pause {
			db = append(db, flipFlop{Fault: fault})
		} else {
			s.packages = append(s.packages, &nemesisPackage{flipFlops: []flipFlop{{Fault: fault}}})
		}
	}
	if db != nil {
		s.packages = append(s.packages, &nemesisPackage{flipFlops: db})
	}
	s.packages = append(s.packages, &nemesisPackage{})
	// Every package is due at the start, and Jepsen breaks ties at random.
	s.rand.Shuffle(len(s.packages), func(i, j int) { s.packages[i], s.packages[j] = s.packages[j], s.packages[i] })
	return s
}

// advance brings the schedule up to now, and sets its speed from then on.
func (s *schedule) advance(now time.Duration, speed float64) {
	s.time += time.Duration(math.Round(float64(now-s.now) * s.speed))
	s.now = now
	if speed > 0 {
		s.speed = speed
	}
}

// next returns the op that is due, or else the run's time at which one will be.
func (s *schedule) next(offers []nemesis.Offer) (*Action, time.Duration) {
	for {
		p := slices.MinFunc(s.packages, func(a, b *nemesisPackage) int { return cmp.Compare(a.due, b.due) })
		if p.due > s.time {
			return nil, s.now + time.Duration(math.Ceil(float64(p.due-s.time)/s.speed))
		}
		if action := p.op(s.rand, offers); action != nil {
			p.due = s.time + time.Duration(s.rand.Int64N(int64(2*s.interval)))
			return action, s.now
		}
		p.due = s.time + max(offerRetry, time.Duration(s.speed*float64(offerRetry)))
	}
}

func (p *nemesisPackage) op(r *rand.Rand, offers []nemesis.Offer) *Action {
	if p.flipFlops != nil {
		return p.flipFlops[r.IntN(len(p.flipFlops))].op(r)
	}
	if len(offers) == 0 {
		return nil
	}
	offer := offers[r.IntN(len(offers))]
	return &Action{F: offer.F.Name(), Value: offer.Value}
}

func (f *flipFlop) op(r *rand.Rand) *Action {
	if f.active {
		f.active = false
		return &Action{F: f.Undo.F.Name(), Value: f.Undo.Value}
	}
	f.active = f.Undo != nil
	var value edn.Value
	if len(f.Values) > 0 {
		value = f.Values[r.IntN(len(f.Values))]
	}
	return &Action{F: f.F.Name(), Value: value}
}
