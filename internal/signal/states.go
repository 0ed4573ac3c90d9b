package signal

import (
	"fmt"
	"io"
	"math/bits"

	"qnemesis/internal/checkpoint"
	"qnemesis/timeline"
)

// MaxStates bounds a campaign's memory. It takes 91 hours of windows that are all new.
const MaxStates = 1 << 17

// States numbers the states of summaries, up to MaxStates.
type States struct{ index *timeline.Index }

// NewStates returns an index with no states.
func NewStates() States { return States{timeline.NewIndex(timeline.DefaultEpsilon)} }

// Part is the states' part of a checkpoint. They are all that grows, so they are streamed.
func (s *States) Part() checkpoint.Part {
	return checkpoint.Part{
		Label: checkpoint.Label{Name: "states", Version: 1},
		Save:  func(w io.Writer) error { return s.index.Save(w) },
		Load: func(r io.Reader) (err error) {
			s.index, err = timeline.LoadIndex(r)
			return err
		},
	}
}

// Len returns the number of states.
func (s *States) Len() int { return s.index.Len() }

// Epsilon returns the similarity at which two summaries are one state.
func (s *States) Epsilon() float64 { return s.index.Epsilon() }

// Classify numbers a signature's state. Once the index is full, nothing is new.
func (s *States) Classify(signature *timeline.Signature) (state int, isNew bool) {
	if s.Len() < MaxStates {
		return s.index.Classify(signature)
	}
	state, _ = s.index.Nearest(signature)
	return max(0, state), false
}

// Warnings say so if the index is full.
func (s *States) Warnings() []string {
	if s.Len() < MaxStates {
		return nil
	}
	return []string{fmt.Sprintf("the campaign has met %d states, which is the limit; new ones count as the nearest of those", MaxStates)}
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
