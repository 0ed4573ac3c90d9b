package packets

import (
	"slices"
	"time"
)

const (
	// A busy stream reports the first few messages of each size in each period
	// of the sender's TCP timestamp, a clock that both ends see in every segment.
	periodBits        = 7 // 128 ms
	messagesPerPeriod = 4
	rememberedEnds    = 64
	// deviceSilence is how long a stream's device must be silent before another's packets are not taken for copies.
	deviceSilence = time.Second
)

// stream finds the messages in one direction of a TCP connection. A message
// ends with a segment that has PSH set: offloading keeps that flag on the last
// piece when it splits a segment, and merges nothing across it.
type stream struct {
	known   bool
	first   uint32
	next    uint32 // the sequence number after the highest seen
	lastEnd uint32

	period uint32
	taken  [sizeShapes]uint8
	// unsure is set when a receiver has missed some of the period, and so can't tell what the sender took.
	unsure bool
	// torn is set when it has missed some of the message under way, which may end in a later period.
	torn bool

	// device is the one that the stream is sent through, and sentAt when it last was.
	device int32
	sentAt time.Duration

	reported []uint64 // the latest ids, so that a retransmission or an identical datagram is not a new message
}

func after(a, b uint32) bool { return int32(a-b) > 0 }

// isCopy says whether a sent packet has been seen already. The kernel shows it again at each device on its
// way down, as from a bridge, a bond or a VLAN to its port, where it may be later and in pieces.
func (s *stream) isCopy(at time.Duration, p *packet) bool {
	isNewData := s.known && p.size > 0 && after(p.seq+p.size, s.next)
	if s.device != 0 && p.device != s.device && at-s.sentAt < deviceSilence && !isNewData {
		return true
	}
	s.device, s.sentAt = p.device, at
	return false
}

// data takes a segment, and says whether it ends a message that should be reported.
func (s *stream) data(p *packet, sent bool) (shape, bool) {
	end := p.seq + p.size
	if period := p.stamp >> periodBits; period != s.period && (!s.known || after(end, s.next)) {
		s.period, s.taken, s.unsure = period, [sizeShapes]uint8{}, s.torn
	}
	if !s.known || after(p.seq, s.next) {
		s.known, s.next, s.lastEnd, s.unsure, s.torn = true, p.seq, p.seq, !sent, !sent
	}
	ends := p.flags&flagPSH != 0
	if !after(end, s.next) {
		// The receiver may see only the retransmission, and take it as the first of its period.
		return shapeOf(p.size), sent && ends
	}
	s.next = end
	if !ends {
		return 0, false
	}
	size := shapeOf(end - s.lastEnd)
	s.lastEnd, s.torn = end, false
	if !p.hasStamp {
		return size, true
	}
	if s.unsure || s.taken[size] == messagesPerPeriod {
		return size, false
	}
	s.taken[size]++
	return size, true
}

// open starts the stream afresh, unless the SYN is a retransmission.
func (s *stream) open(p *packet) {
	if first := p.seq + 1; !s.known || s.first != first {
		*s = stream{known: true, first: first, next: first, lastEnd: first, device: s.device, sentAt: s.sentAt}
	}
}

// isNew remembers a message, and says whether it has not been reported before.
func (s *stream) isNew(id uint64) bool {
	if slices.Contains(s.reported, id) {
		return false
	}
	if len(s.reported) == rememberedEnds {
		s.reported = slices.Delete(s.reported, 0, 1)
	}
	s.reported = append(s.reported, id)
	return true
}
