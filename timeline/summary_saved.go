package timeline

import "qnemesis/internal/gobbed"

// savedSummariser has its sets of kinds at any length, so that it doesn't depend on MaxKinds.
type savedSummariser struct {
	Carrier Carrier[Clock]
	Sets    savedPairs[[]uint64]
	// Pairs is what the first release saved in place of Sets.
	Pairs *savedPairs[[16]uint64]
}

type savedPairs[Set any] struct {
	Nodes   []savedKnowledge[Set]
	Summary struct {
		Kinds       Set
		Same, Cross []Set
	}
}

type savedKnowledge[Set any] struct {
	Firsts     []Kind
	Own, Heard Set
	Folded     Clock
}

// MarshalBinary saves the window so far.
func (s *Summariser) MarshalBinary() ([]byte, error) {
	pairs, saved := &s.s.Pairs, savedSummariser{Carrier: s.s.Carrier}
	for _, node := range pairs.Nodes {
		saved.Sets.Nodes = append(saved.Sets.Nodes, savedKnowledge[[]uint64]{node.Firsts, node.Own[:], node.Heard[:], node.Folded})
	}
	summary := &saved.Sets.Summary
	summary.Kinds = pairs.Summary.Kinds[:]
	for kind := range pairs.Summary.Same {
		summary.Same, summary.Cross = append(summary.Same, pairs.Summary.Same[kind][:]), append(summary.Cross, pairs.Summary.Cross[kind][:])
	}
	return gobbed.Marshal(&saved)
}

// UnmarshalBinary restores what MarshalBinary saved.
func (s *Summariser) UnmarshalBinary(data []byte) error {
	var saved savedSummariser
	if err := gobbed.Unmarshal(data, &saved); err != nil {
		return err
	}
	s.s = summariserState{saved.Carrier, saved.Sets.restored(func(words []uint64) []uint64 { return words })}
	if saved.Pairs != nil {
		s.s.Pairs = saved.Pairs.restored(func(words [16]uint64) []uint64 { return words[:] })
	}
	return nil
}

func (p *savedPairs[Set]) restored(words func(Set) []uint64) (pairs happensBefore) {
	set := func(saved Set) (kinds KindSet) {
		copy(kinds[:], words(saved))
		return kinds
	}
	for _, node := range p.Nodes {
		pairs.Nodes = append(pairs.Nodes, knowledge{node.Firsts, set(node.Own), set(node.Heard), node.Folded})
	}
	pairs.Summary.Kinds = set(p.Summary.Kinds)
	for _, same := range p.Summary.Same {
		pairs.Summary.Same = append(pairs.Summary.Same, set(same))
	}
	for _, cross := range p.Summary.Cross {
		pairs.Summary.Cross = append(pairs.Summary.Cross, set(cross))
	}
	return pairs
}
