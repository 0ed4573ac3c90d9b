package timeline

import (
	"slices"

	"qnemesis/internal/gobbed"
)

// DefaultEpsilon is the published similarity at which two summaries are one state.
const DefaultEpsilon = 0.70

const (
	bandRows  = 4
	bandCount = bins / bandRows
	// A look-up reads at most maxVotes bucket entries and compares at most
	// maxCompared states, so its time doesn't grow with the index.
	maxVotes    = 2048
	maxCompared = 24
)

// Index numbers states. A state is the first signature of its sort, and stands
// for all later ones that are nearest to it and at least ε alike.
type Index struct {
	s      indexState
	bands  [bandCount]band
	votes  []uint8
	voted  []int32
	bucket []int32
}

type indexState struct {
	Epsilon float64
	States  []Signature
}

// NewIndex returns an empty index with the threshold ε.
func NewIndex(epsilon float64) *Index { return &Index{s: indexState{Epsilon: epsilon}} }

// Len returns the number of states.
func (x *Index) Len() int { return len(x.s.States) }

// Epsilon returns the threshold.
func (x *Index) Epsilon() float64 { return x.s.Epsilon }

// SetEpsilon changes the threshold for later signatures. The states so far stay.
func (x *Index) SetEpsilon(epsilon float64) { x.s.Epsilon = epsilon }

// Classify returns the state of a signature, adding one if none is alike enough.
func (x *Index) Classify(signature *Signature) (state int, isNew bool) {
	if state, similarity := x.Nearest(signature); state >= 0 && similarity >= x.s.Epsilon {
		return state, false
	}
	x.add(signature)
	return x.Len() - 1, true
}

// Nearest returns the most similar state, or -1 if none comes close. Beyond a
// few states it is approximate: it compares those that share the most bands.
func (x *Index) Nearest(signature *Signature) (state int, similarity float64) {
	state = -1
	for _, candidate := range x.candidates(signature) {
		if s := signature.Similarity(&x.s.States[candidate]); s > similarity {
			state, similarity = int(candidate), s
		}
	}
	return state, similarity
}

func (x *Index) candidates(signature *Signature) []int32 {
	best := make([]int32, 0, maxCompared)
	if x.Len() <= maxCompared {
		for state := range x.Len() {
			best = append(best, int32(state))
		}
		return best
	}
	x.vote(signature)
	var withVotes [bandCount + 1]int
	for _, state := range x.voted {
		withVotes[x.votes[state]]++
	}
	cutoff, room := bandCount, maxCompared
	for ; cutoff > 0 && withVotes[cutoff] <= room; cutoff-- {
		room -= withVotes[cutoff]
	}
	for _, state := range x.voted {
		if votes := int(x.votes[state]); votes > cutoff {
			best = append(best, state)
		} else if votes == cutoff && room > 0 {
			best = append(best, state)
			room--
		}
		x.votes[state] = 0
	}
	return best
}

// vote counts shared bands, reading small buckets first since they say the most.
func (x *Index) vote(signature *Signature) {
	type hit struct {
		band *band
		slot int32
		size int
	}
	var shared [bandCount]hit
	for i := range shared {
		b := &x.bands[i]
		slot := *b.find(bandKey(signature, i), x.keysOf(i))
		shared[i] = hit{b, slot, b.size(slot)}
	}
	slices.SortStableFunc(shared[:], func(a, b hit) int { return a.size - b.size })
	x.voted = x.voted[:0]
	budget := maxVotes
	for i, hit := range shared {
		x.bucket = hit.band.appendBucket(x.bucket[:0], hit.slot, budget/(bandCount-i))
		budget -= len(x.bucket)
		for _, state := range x.bucket {
			if x.votes[state] == 0 {
				x.voted = append(x.voted, state)
			}
			x.votes[state]++
		}
	}
}

func (x *Index) add(signature *Signature) {
	x.s.States = append(x.s.States, *signature)
	x.votes = append(x.votes, 0)
	for i := range x.bands {
		// Small summaries all have empty bands, which says nothing about them.
		if bandKey(signature, i) != 0 || *signature == (Signature{}) {
			x.bands[i].add(int32(x.Len()-1), x.keysOf(i))
		}
	}
}

func (x *Index) keysOf(band int) keyFunc {
	return func(state int32) uint64 { return bandKey(&x.s.States[state], band) }
}

func bandKey(signature *Signature, band int) uint64 {
	var key uint64
	for _, hash := range signature[band*bandRows:][:bandRows] {
		key = key<<16 | uint64(hash)
	}
	return key
}

// MarshalBinary saves the states.
func (x *Index) MarshalBinary() ([]byte, error) { return gobbed.Marshal(&x.s) }

// UnmarshalBinary restores what MarshalBinary saved.
func (x *Index) UnmarshalBinary(data []byte) error {
	var saved indexState
	if err := gobbed.Unmarshal(data, &saved); err != nil {
		return err
	}
	*x = *NewIndex(saved.Epsilon)
	for i := range saved.States {
		x.add(&saved.States[i])
	}
	return nil
}

// Calibrate returns the highest ε, from DefaultEpsilon down to 0.2, at which
// 90% of these fault-free windows are one state. It never goes above the
// default, as a quiet system's windows are identical and would ask for 1.
func Calibrate(faultFree []Signature) float64 {
	const highest, lowest = int(DefaultEpsilon * 100), 20
	for percent := highest; percent > lowest; percent -= 2 {
		index, sizes := NewIndex(float64(percent)/100), make([]int, len(faultFree)+1)
		for i := range faultFree {
			state, _ := index.Classify(&faultFree[i])
			sizes[state]++
		}
		if 10*slices.Max(sizes) >= 9*len(faultFree) {
			return index.Epsilon()
		}
	}
	return lowest / 100.0
}
