package packets

import (
	"slices"
	"testing"

	"qnemesis/internal/fuzz"
)

func FuzzMutatedPackets(f *testing.F) {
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
	FuzzDecodeIP(f)
}
