package packets

import (
	"net/netip"
	"slices"
	"testing"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/fuzz"
)

func FuzzDecodeIP(f *testing.F) {
	tcp := []byte{2: 9, 76, 12: 0x80, flagPSH, 20: 1, 1, 8, 10, 31: 0, 'h', 'i'}
	udp := []byte{2: 9, 76, 0, 10, 8: 'h', 'i'}
	samples := [][]byte{
		slices.Concat([]byte{0x45, 9: protocolTCP, 19: 2}, tcp),
		slices.Concat([]byte{0x46, 9: protocolUDP, 19: 2, 23: 0}, udp),
		slices.Concat([]byte{0x60, 6: protocolTCP, 39: 2}, tcp),
		slices.Concat([]byte{0x60, 6: 44, 39: 2, protocolUDP, 47: 0}, udp),
	}
	for _, sample := range samples {
		if p, ok := decodeIP(sample, len(sample)); !ok || p.size != 2 {
			f.Fatalf("the sample %x gives %+v, %v", sample, p, ok)
		}
	}
	for i, data := range fuzz.Corpus(2000, samples...) {
		f.Add(data, uint16(i%2*i))
	}
	f.Add(append([]byte{0x45, 9: protocolTCP, 32: 0x80, 39: 0}, 1, 1, 8, 10, 0, 0, 0, 9, 0, 0, 0, 0), uint16(7))
	f.Add([]byte{0x60, 6: 44, 40: protocolUDP, 53: 200, 60: 0}, uint16(0))
	f.Fuzz(func(t *testing.T, data []byte, uncaptured uint16) {
		length := len(data) + int(uncaptured)
		p, ok := decodeIP(data, length)
		if !ok {
			return
		}
		if p.protocol == protocolTCP && int(p.size) > length || len(p.payload) > udpIdentityBytes {
			t.Fatalf("%d bytes gave %+v", length, p)
		}
		newTracker(map[netip.Addr]string{p.to.Addr(): "n2"}, &observetest.Sink{}).add(0, &p, true)
	})
}
