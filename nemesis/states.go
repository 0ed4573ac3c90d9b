package nemesis

import (
	"math/bits"

	"qnemesis/timeline"
)

// maxStates bounds a campaign's memory. It takes 91 hours of windows that are all new.
const maxStates = 1 << 17

// classify numbers a signature's state. Once the index is full, nothing is new.
func (r *Run) classify(index *timeline.Index, signature *timeline.Signature) (state int, isNew bool) {
	if index.Len() < maxStates {
		return index.Classify(signature)
	}
	r.warn("the campaign has met %d states, which is the limit; new ones count as the nearest of those", maxStates)
	state, _ = index.Nearest(signature)
	return max(0, state), false
}

func (c *Campaign) calibrateWith(calm timeline.Signature) {
	if c.s.Calm = append(c.s.Calm, calm); len(c.s.Calm) == calibrationWindows {
		c.states.SetEpsilon(timeline.Calibrate(c.s.Calm))
		c.s.Calm, c.s.Calibrated = nil, true
	}
}

// stateSet has a bit for each state.
type stateSet []uint64

func (s *stateSet) add(state int) {
	for len(*s) <= state/64 {
		*s = append(*s, 0)
	}
	(*s)[state/64] |= 1 << (state % 64)
}

func (s stateSet) len() (states int) {
	for _, word := range s {
		states += bits.OnesCount64(word)
	}
	return states
}
