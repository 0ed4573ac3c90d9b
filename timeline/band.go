package timeline

import "math/bits"

// band lists the states that share some rows of their signatures. It is a hash
// table that reads its keys from the signatures, because an index keeps its
// states for good, and a map of slices would take several times their own size.
type band struct {
	// slots hold 0 when empty, 1+state for a bucket of one, and -1-i for lists[i].
	slots []int32
	lists [][]int32
	used  int
}

// keyFunc gives a state's key in the band.
type keyFunc func(state int32) uint64

// appendBucket appends at most limit of the states in a slot, the oldest first.
func (b *band) appendBucket(states []int32, slot int32, limit int) []int32 {
	switch {
	case slot == 0 || limit == 0:
		return states
	case slot > 0:
		return append(states, slot-1)
	}
	list := b.lists[-1-slot]
	return append(states, list[:min(len(list), limit)]...)
}

func (b *band) size(slot int32) int {
	if slot < 0 {
		return len(b.lists[-1-slot])
	}
	return min(1, int(slot))
}

func (b *band) oldest(slot int32) int32 {
	if slot < 0 {
		return b.lists[-1-slot][0]
	}
	return slot - 1
}

// find returns the slot of a key, or the empty one where it would go.
func (b *band) find(key uint64, keyOf keyFunc) *int32 {
	const goldenRatio, fewestSlots = 0x9e3779b97f4a7c15, 8
	if b.slots == nil {
		b.slots = make([]int32, fewestSlots)
	}
	at, _ := bits.Mul64(key*goldenRatio, uint64(len(b.slots)))
	for b.slots[at] != 0 && keyOf(b.oldest(b.slots[at])) != key {
		at = (at + 1) & uint64(len(b.slots)-1)
	}
	return &b.slots[at]
}

func (b *band) add(state int32, keyOf keyFunc) {
	switch slot := b.find(keyOf(state), keyOf); {
	case *slot < 0:
		b.lists[-1-*slot] = append(b.lists[-1-*slot], state)
	case *slot > 0:
		b.lists = append(b.lists, []int32{*slot - 1, state})
		*slot = -int32(len(b.lists))
	default:
		*slot = 1 + state
		if b.used++; 2*b.used > len(b.slots) {
			b.grow(keyOf)
		}
	}
}

func (b *band) grow(keyOf keyFunc) {
	old := b.slots
	b.slots = make([]int32, 2*len(old))
	for _, slot := range old {
		if slot != 0 {
			*b.find(keyOf(b.oldest(slot)), keyOf) = slot
		}
	}
}
