package timeline

import "slices"

// Unnumbered is the number of a batch that has none.
const Unnumbered int64 = -1

// maxGap bounds how many batches may overtake a missing one before it is given up for lost.
const maxGap = 1024

// Batches remembers which of one sender's numbered batches have come.
type Batches struct {
	// Next is the lowest number that is still missing.
	Next int64
	// Ahead holds the numbers above Next that have come, in order.
	Ahead []int64
}

// Admit records a batch, and reports whether it is new.
func (b *Batches) Admit(number int64) bool {
	if number == Unnumbered {
		return true
	}
	at, repeat := slices.BinarySearch(b.Ahead, number)
	if repeat || number < b.Next {
		return false
	}
	b.Ahead = slices.Insert(b.Ahead, at, number)
	if len(b.Ahead) > maxGap {
		b.Next = b.Ahead[0]
	}
	for len(b.Ahead) > 0 && b.Ahead[0] == b.Next {
		b.Next++
		b.Ahead = b.Ahead[1:]
	}
	return true
}

// Whole reports whether no batch is known to be missing.
func (b *Batches) Whole() bool { return len(b.Ahead) == 0 }
