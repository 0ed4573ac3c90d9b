package timeline

import (
	"encoding/binary"
	"io"
	"slices"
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
	pageStates  = 64
)

// Index numbers states. A state is the first signature of its sort, and stands
// for all later ones that are nearest to it and at least ε alike.
type Index struct {
	epsilon float64
	// pages hold the signatures, so that growing never copies them.
	pages  []*[pageStates]Signature
	bands  [bandCount]band
	votes  []uint8
	voted  []int32
	bucket []int32
}

// NewIndex returns an empty index with the threshold ε.
func NewIndex(epsilon float64) *Index { return &Index{epsilon: epsilon} }

// Len returns the number of states.
func (x *Index) Len() int { return len(x.votes) }

// Epsilon returns the threshold.
func (x *Index) Epsilon() float64 { return x.epsilon }

// SetEpsilon changes the threshold for later signatures. The states so far stay.
func (x *Index) SetEpsilon(epsilon float64) { x.epsilon = epsilon }

// Classify returns the state of a signature, adding one if none is alike enough.
func (x *Index) Classify(signature *Signature) (state int, isNew bool) {
	if state, similarity := x.Nearest(signature); state >= 0 && similarity >= x.epsilon {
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
		if s := signature.Similarity(x.signature(candidate)); s > similarity {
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
	state := int32(x.Len())
	if state%pageStates == 0 {
		x.pages = append(x.pages, new([pageStates]Signature))
	}
	*x.signature(state) = *signature
	x.votes = append(x.votes, 0)
	for i := range x.bands {
		// Small summaries all have empty bands, which says nothing about them.
		if bandKey(signature, i) != 0 || *signature == (Signature{}) {
			x.bands[i].add(state, x.keysOf(i))
		}
	}
}

func (x *Index) signature(state int32) *Signature {
	return &x.pages[state/pageStates][state%pageStates]
}

func (x *Index) keysOf(band int) keyFunc {
	return func(state int32) uint64 { return bandKey(x.signature(state), band) }
}

func bandKey(signature *Signature, band int) uint64 {
	var key uint64
	for _, hash := range signature[band*bandRows:][:bandRows] {
		key = key<<16 | uint64(hash)
	}
	return key
}

// indexHeader comes before a saved index's signatures.
type indexHeader struct {
	Epsilon float64
	States  uint32
}

// Save writes the index a state at a time, and so needs no second copy of it.
func (x *Index) Save(w io.Writer) error {
	err := binary.Write(w, binary.LittleEndian, indexHeader{x.epsilon, uint32(x.Len())})
	for state := 0; state < x.Len() && err == nil; state++ {
		err = binary.Write(w, binary.LittleEndian, x.signature(int32(state))[:])
	}
	return err
}

// LoadIndex reads what Save wrote, and nothing after it.
func LoadIndex(r io.Reader) (*Index, error) {
	var header indexHeader
	if err := binary.Read(r, binary.LittleEndian, &header); err != nil {
		return nil, err
	}
	x := NewIndex(header.Epsilon)
	var signature Signature
	for range header.States {
		if err := binary.Read(r, binary.LittleEndian, signature[:]); err != nil {
			return nil, err
		}
		x.add(&signature)
	}
	return x, nil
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
