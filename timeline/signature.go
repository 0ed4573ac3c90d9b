package timeline

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/bits"
)

const bins = 128

// Signature is a MinHash sketch of a summary. It depends on the names of the
// kinds and not their numbers, so signatures from different campaigns compare.
//
// It uses one-permutation hashing: each pair is hashed once into a bin, which
// keeps its least hash, or 0 if it is empty.
type Signature [bins]uint16

// Sign returns the signature of the summary's kinds and pairs.
func (s *Summary) Sign(kinds *Kinds) Signature {
	const sameSalt, crossSalt = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f
	var least [bins]uint64
	add := func(hash uint64) {
		// Comparing complements lets 0 stand for an empty bin.
		least[hash%bins] = max(least[hash%bins], ^hash)
	}
	for after := range s.Kinds.All() {
		hash := kinds.hashes[after]
		add(hash)
		hash = bits.RotateLeft64(hash, 31)
		for before := range s.Same[after].All() {
			add(mix(hash + sameSalt ^ kinds.hashes[before]))
		}
		for before := range s.Cross[after].All() {
			add(mix(hash + crossSalt ^ kinds.hashes[before]))
		}
	}
	var signature Signature
	for bin, hash := range least {
		if hash != 0 {
			signature[bin] = max(1, uint16(hash/bins))
		}
	}
	return signature
}

// Similarity estimates the Jaccard similarity of two summaries.
func (s *Signature) Similarity(other *Signature) float64 {
	equal, empty := 0, 0
	for bin, hash := range s {
		if hash == other[bin] {
			equal++
		}
		if hash|other[bin] == 0 {
			empty++
		}
	}
	if empty == bins {
		return 1
	}
	return float64(equal-empty) / float64(bins-empty)
}

// MarshalText writes the signature in base 64.
func (s Signature) MarshalText() ([]byte, error) {
	raw, err := binary.Append(nil, binary.LittleEndian, s[:])
	return base64.StdEncoding.AppendEncode(nil, raw), err
}

// UnmarshalText reads what MarshalText wrote.
func (s *Signature) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		_, err = binary.Decode(raw, binary.LittleEndian, s[:])
	}
	if err != nil {
		return fmt.Errorf("signature: %w", err)
	}
	return nil
}

// mix is SplitMix64's finaliser.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
