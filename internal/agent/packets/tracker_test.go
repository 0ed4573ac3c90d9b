package packets

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/observe/observetest"
)

var wire = flow{netip.MustParseAddrPort("192.0.2.1:40000"), netip.MustParseAddrPort("192.0.2.2:2380")}

// link is the trackers at the two ends of wire.
type link struct {
	sender, receiver *tracker
	sink             observetest.Sink
}

func newLink() *link {
	l := &link{}
	l.sender = newTracker(map[netip.Addr]string{wire.to.Addr(): "n2"}, &l.sink)
	l.receiver = newTracker(map[netip.Addr]string{wire.from.Addr(): "n1"}, &l.sink)
	return l
}

// tally counts the receives, those that match no send, and the ids that one end reported twice.
func tally(events []observe.Event) (receives, unmatched, repeats int) {
	sent, received := map[uint64]int{}, map[uint64]int{}
	for _, event := range events {
		if event.Send != 0 {
			sent[event.Send]++
		} else {
			received[event.Recv]++
		}
	}
	for id, times := range received {
		receives++
		if sent[id] == 0 {
			unmatched++
		} else if times > 1 || sent[id] > 1 {
			repeats++
		}
	}
	return receives, unmatched, repeats
}

func segment(seq, size, stamp uint32, flags uint8) *packet {
	return &packet{flow: wire, protocol: protocolTCP, seq: seq, size: size, flags: flags, stamp: stamp, hasStamp: true}
}

// deliver splits a segment as offloading does, and merges some of the pieces again.
func (l *link) deliver(t *rapid.T, p *packet) {
	for seq, left := p.seq, p.size; left > 0; {
		size, flags := min(left, 1448*rapid.Uint32Range(1, 8).Draw(t, "merged")), uint8(0)
		if size == left {
			flags = p.flags
		}
		l.receiver.add(0, segment(seq, size, p.stamp, flags), false)
		seq, left = seq+size, left-size
	}
}

func TestReceivesMatchDespiteLossAndCoalescing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLink()
		seq, stamp := rapid.Uint32().Draw(t, "seq"), rapid.Uint32().Draw(t, "stamp")
		syn := segment(seq, 0, stamp, flagSYN)
		for range 2 {
			l.sender.add(0, syn, true)
			l.receiver.add(0, syn, false)
		}
		seq++
		for range rapid.IntRange(1, 60).Draw(t, "bursts") {
			stamp += rapid.Uint32Range(0, 100).Draw(t, "pause")
			start, fate := seq, rapid.SampledFrom([]string{"arrives", "arrives", "repeated", "lost"}).Draw(t, "fate")
			for range rapid.IntRange(1, 8).Draw(t, "messages") {
				p := segment(seq, rapid.Uint32Range(1, 20000).Draw(t, "size"), stamp, flagPSH)
				seq += p.size
				if l.sender.add(0, p, true); fate != "lost" {
					l.deliver(t, p)
				}
			}
			if fate != "arrives" {
				stamp += 200 // the shortest timeout
				again := segment(start, seq-start, stamp, flagPSH)
				l.sender.add(0, again, true)
				l.deliver(t, again)
			}
		}
		if receives, unmatched, repeats := tally(l.sink.Report().Events); receives < 2 || unmatched+repeats > 0 {
			t.Fatalf("%d receives, %d unmatched, %d repeated", receives, unmatched, repeats)
		}
	})
}

// The receiver takes what is left of such a message for a smaller one, and must not count on from there.
func TestAMessageThatLostItsStartMatches(t *testing.T) {
	l := newLink()
	seq := uint32(1)
	send := func(size, stamp uint32, flags uint8, arrives bool) {
		p := segment(seq, size, stamp, flags)
		seq += size
		if l.sender.add(0, p, true); arrives {
			l.receiver.add(0, p, false)
		}
	}
	send(10, 0, flagPSH, true)
	send(9000, 0, 0, false)
	send(100, 0, 0, true)
	send(100, 1<<periodBits, flagPSH, true)
	for range messagesPerPeriod {
		send(9000, 1<<periodBits, flagPSH, true)
	}
	send(9000, 2<<periodBits, flagPSH, true)
	if receives, unmatched, _ := tally(l.sink.Report().Events); receives == 0 || unmatched > 0 {
		t.Errorf("%d receives, %d unmatched", receives, unmatched)
	}
}

func TestFloodsAreThinnedAlike(t *testing.T) {
	const perSecond = 50_000
	for name, nth := range map[string]func(i uint32) *packet{
		"TCP": func(i uint32) *packet { return segment(i*100, 100, i*1000/perSecond, flagPSH) },
		"TCP without timestamps": func(i uint32) *packet {
			return &packet{flow: wire, protocol: protocolTCP, seq: i * 100, size: 100, flags: flagPSH}
		},
		"UDP": func(i uint32) *packet { return &packet{flow: wire, protocol: protocolUDP, ipID: uint16(i)} },
	} {
		l := newLink()
		for i := range uint32(perSecond) {
			at := time.Duration(i) * time.Second / perSecond
			if l.sender.add(at, nth(i), true); i%50 != 49 || name != "UDP" {
				l.receiver.add(at+37*time.Millisecond, nth(i), false)
			}
		}
		events := l.sink.Report().Events
		if receives, unmatched, _ := tally(events); receives < 20 || unmatched > 0 || len(events) > perSecond/40 {
			t.Errorf("%s: %d events, %d receives, %d unmatched", name, len(events), receives, unmatched)
		}
	}
}

func through(device int32, p *packet) *packet {
	p.device = device
	return p
}

func TestCopiesOnLowerDevicesChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain, stacked := newLink(), newLink()
		var queued []*packet
		for i := range rapid.Uint32Range(1, 300).Draw(t, "messages") {
			at, number := time.Duration(i)*time.Millisecond, i
			if rapid.IntRange(0, 20).Draw(t, "a retransmission at 0") == 0 {
				number /= 2
			}
			for _, l := range []*link{plain, stacked} {
				l.sender.add(at, through(1, segment(number*100, 100, i, flagPSH)), true)
				l.sender.add(at, through(1, &packet{flow: flow{wire.from, netip.AddrPortFrom(wire.to.Addr(), 53)}, protocol: protocolUDP, ipID: uint16(i)}), true)
			}
			port := rapid.Int32Range(2, 3).Draw(t, "the bond's port")
			queued = append(queued, through(port, segment(number*100, 60, i, 0)), through(port, segment(number*100+60, 40, i, flagPSH)),
				through(port, &packet{flow: flow{wire.from, netip.AddrPortFrom(wire.to.Addr(), 53)}, protocol: protocolUDP, ipID: uint16(i)}))
			if rapid.Bool().Draw(t, "the queue drains") {
				for _, p := range queued {
					stacked.sender.add(at, p, true)
				}
				queued = nil
			}
		}
		if got, want := stacked.sink.Report().Events, plain.sink.Report().Events; !slices.Equal(got, want) {
			t.Fatalf("%d events, where one device gives %d", len(got), len(want))
		}
	})
}

func TestAStreamMayMoveToAnotherDevice(t *testing.T) {
	l := newLink()
	l.sender.add(0, through(1, segment(0, 10, 0, flagPSH)), true)
	l.sender.add(1, through(2, segment(10, 10, 0, flagPSH)), true)
	l.sender.add(2*deviceSilence, through(3, segment(20, 0, 0, flagFIN)), true)
	if got := l.sink.Report().Kinds(); len(got) != 3 {
		t.Errorf("got %q", got)
	}
}

func TestWhatIsPassedOnIsNotSent(t *testing.T) {
	sink := &observetest.Sink{}
	newTracker(map[netip.Addr]string{wire.from.Addr(): "n1", wire.to.Addr(): "n2"}, sink).add(0, segment(0, 10, 0, flagPSH), true)
	if got := sink.Report().Kinds(); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestAJumboSegmentIsDecoded(t *testing.T) {
	const length = 40 + 8 + 20 + 100_000
	header := slices.Concat([]byte{6 << 4, 39: 0}, []byte{protocolTCP, 0, 0xc2, 7: 0}, []byte{12: 5 << 4, flagPSH, 19: 0})
	if p, ok := decodeIP(header, length); !ok || p.size != 100_000 || p.flags != flagPSH {
		t.Errorf("got %+v, %v", p, ok)
	}
}
