package signal

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"qnemesis/timeline"
)

const (
	// An event takes 8 to 20 of pastBytes.
	pastBytes = 1 << 20
	// Thinning halves the quota until at most this share of pastBytes is left.
	thinTo = 0.75
	// faultWeight is how many quotas a kind of nemesis op gets.
	faultWeight = 16
)

// past keeps the events that are no longer recent, since a checker may date its finding at any time.
// Once it is full, every kind gets the same quota: a rare one stays whole, and a common one is sampled evenly.
type past struct {
	// Packed has the events in order, each as varints. Last is the time of the last one.
	Packed []byte        `cbor:"packed"`
	Last   time.Duration `cbor:"last"`
	// Demand is how much of a quota each kind would take if it were kept whole.
	Demand []float64 `cbor:"demand"`
	// Quota is 0 while everything fits.
	Quota float64 `cbor:"quota"`
}

func (p *past) add(event keptEvent, ofNemesis bool) {
	for len(p.Demand) <= int(event.Kind) {
		p.Demand = append(p.Demand, 0)
	}
	if ofNemesis {
		p.Demand[event.Kind] += 1.0 / faultWeight
	} else {
		p.Demand[event.Kind]++
	}
	if p.offer(event); len(p.Packed) > pastBytes {
		p.thin()
	}
}

// offer keeps an event if it is in the sample. Demand only rises and Quota only falls, so a sample holds every later one.
func (p *past) offer(event keptEvent) {
	if p.Quota > 0 && lot(event)*p.Demand[event.Kind] > p.Quota {
		return
	}
	p.Packed = binary.AppendVarint(p.Packed, int64(event.Time-p.Last))
	for _, field := range [...]uint64{uint64(event.Node), uint64(event.Kind), event.Send, event.Recv} {
		p.Packed = binary.AppendUvarint(p.Packed, field)
	}
	p.Last = event.Time
}

// lot is an event's place in (0, 1], evenly spread. The two ends of a message have the same, and so stay together.
func lot(event keptEvent) float64 {
	const golden, bits = 0x9e3779b97f4a7c15, 24
	key := max(event.Send, event.Recv)
	if key == 0 {
		key = uint64(event.Time)
	}
	key *= golden
	key = (key ^ key>>32) * golden
	return float64(key>>(64-bits)+1) / (1 << bits)
}

func (p *past) thin() {
	if p.Quota == 0 {
		p.Quota = slices.Max(p.Demand)
	}
	for len(p.Packed) > thinTo*pastBytes {
		events := unpack(p.Packed)
		p.Packed, p.Last, p.Quota = make([]byte, 0, pastBytes), 0, p.Quota/2
		for event := range events {
			p.offer(event)
		}
	}
}

func unpack(packed []byte) iter.Seq[keptEvent] {
	return func(yield func(keptEvent) bool) {
		rest := packed
		next := func() uint64 {
			field, size := binary.Uvarint(rest)
			rest = rest[size:]
			return field
		}
		for at := time.Duration(0); len(rest) > 0; {
			step, size := binary.Varint(rest)
			rest, at = rest[size:], at+time.Duration(step)
			if !yield(keptEvent{Time: at, Node: int32(next()), Kind: timeline.Kind(next()), Send: next(), Recv: next()}) {
				return
			}
		}
	}
}
