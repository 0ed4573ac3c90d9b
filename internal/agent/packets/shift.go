package packets

import "time"

// Copying every packet would slow a database that is going as fast as it can. So a busy node is watched
// only for a shift at the start of each cycle of the run's clock, which all the agents share.
const cycle = 3 * time.Second

// On a machine with no CPU to spare, a node counts as busy at sparingRate of the usual, and then has one shift in sparingCycles.
const sparingRate, sparingCycles = 0.4, 8

// shift is when one direction is watched.
type shift struct {
	from, to time.Duration
	// busyRate is the packets a second, with any one peer, above which the rest of the cycle goes unwatched.
	busyRate float64

	isOn, resting bool
	counts        map[string]int
}

// Sends are watched for longer and up to a higher rate, so that a receive that is seen has its send.
func sendShift() shift {
	return shift{to: 400 * time.Millisecond, busyRate: 1000, counts: map[string]int{}}
}
func receiveShift() shift {
	return shift{from: 60 * time.Millisecond, to: 340 * time.Millisecond, busyRate: 500, counts: map[string]int{}}
}

// untilEdge is the time until it next begins or ends.
func (s *shift) untilEdge(runTime time.Duration) time.Duration {
	return min(cycle-(runTime+cycle-s.from)%cycle, cycle-(runTime+cycle-s.to)%cycle)
}

// watches says whether to capture from now on.
func (s *shift) watches(runTime time.Duration, sparing bool) bool {
	wasOn, skipped := s.isOn, sparing && s.resting && runTime/cycle%sparingCycles != 0
	switch s.isOn = s.from <= runTime%cycle && runTime%cycle < s.to && !skipped; {
	case s.isOn && !wasOn:
		s.resting = false
		clear(s.counts)
	case wasOn && !s.isOn:
		most := s.busyRate * (s.to - s.from).Seconds()
		if sparing {
			most *= sparingRate
		}
		for _, count := range s.counts {
			s.resting = s.resting || float64(count) > most
		}
	}
	return !s.resting
}
