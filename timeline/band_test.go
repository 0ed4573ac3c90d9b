package timeline

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestABandHoldsWhatAMapOfSlicesWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table band
	var keys []uint64
	keyOf, naive := func(state int32) uint64 { return keys[state] }, map[uint64][]int32{}
	draw := func() uint64 { return random.Uint64N(1<<random.IntN(16)) << (16 * random.IntN(4)) }
	for state := range int32(5000) {
		keys = append(keys, draw())
		table.add(state, keyOf)
		naive[keys[state]] = append(naive[keys[state]], state)

		key, limit := draw(), random.IntN(10)
		slot, want := *table.find(key, keyOf), naive[key]
		if got := table.appendBucket(nil, slot, limit); table.size(slot) != len(want) || !slices.Equal(got, want[:min(limit, len(want))]) {
			t.Fatalf("key %#x: the first %d of %d are %v; want them from %v", key, limit, table.size(slot), got, want)
		}
	}
}
