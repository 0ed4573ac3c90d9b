package timeline

// Summary is a window's happens-before pairs of event kinds.
type Summary struct {
	// Kinds are all the kinds that occurred.
	Kinds KindSet
	// Same[b] holds each kind that happened before some b on the same node, and
	// Cross[b] each that did so on another node. Both have a row for all of Kinds.
	Same, Cross []KindSet
}

// Summariser builds the summary of the events visited since its last Reset.
// The zero value is ready to use.
type Summariser struct{ s summariserState }

type summariserState struct {
	Carrier Carrier[Clock]
	Pairs   happensBefore
}

// Visit takes the next released event.
func (s *Summariser) Visit(event Event) { s.s.Carrier.Visit(&s.s.Pairs, event) }

// Summary returns the window so far. It is valid until the next Visit or Reset.
func (s *Summariser) Summary() *Summary { return &s.s.Pairs.Summary }

// Firsts returns the kinds that occurred on a node, in the order of their first
// occurrence. It is valid until the next Reset.
func (s *Summariser) Firsts(node int) []Kind {
	if node >= len(s.s.Pairs.Nodes) {
		return nil
	}
	return s.s.Pairs.Nodes[node].Firsts
}

// Reset starts a new window.
func (s *Summariser) Reset() {
	s.s.Carrier.Reset()
	pairs := &s.s.Pairs
	for kind := range pairs.Summary.Kinds.All() {
		pairs.Summary.Same[kind], pairs.Summary.Cross[kind] = KindSet{}, KindSet{}
	}
	pairs.Summary.Kinds = KindSet{}
	for i, node := range pairs.Nodes {
		pairs.Nodes[i] = knowledge{Firsts: node.Firsts[:0]}
	}
}

// happensBefore is the abstraction behind a summary. What one node knows of
// another's kinds is always a prefix of that node's Firsts, so the value that
// travels is a vector clock that ticks only on a kind's first occurrence. It
// seldom changes, which makes most events free of allocation.
type happensBefore struct {
	Nodes   []knowledge
	Summary Summary
}

type knowledge struct {
	Firsts     []Kind
	Own, Heard KindSet
	// Folded is the clock that Heard was last brought up to.
	Folded Clock
}

func (h *happensBefore) Merge(own, received Clock) Clock { return VectorClocks{}.Merge(own, received) }

func (h *happensBefore) Update(known Clock, event Event) Clock {
	self, kind := int(event.Node), event.Kind
	h.Nodes = grown(h.Nodes, self)
	node, summary := &h.Nodes[self], &h.Summary
	for other, count := range known {
		if folded := node.Folded.at(other); count > folded && other != self {
			for _, heard := range h.Nodes[other].Firsts[folded:count] {
				node.Heard.Add(heard)
			}
		}
	}
	node.Folded = known

	summary.Same, summary.Cross = grown(summary.Same, int(kind)), grown(summary.Cross, int(kind))
	same, cross := &summary.Same[kind], &summary.Cross[kind]
	for word := range (len(summary.Same) + 63) / 64 {
		same[word] |= node.Own[word]
		cross[word] |= node.Heard[word]
	}
	if node.Own.Has(kind) {
		return known
	}
	node.Own.Add(kind)
	node.Firsts = append(node.Firsts, kind)
	summary.Kinds.Add(kind)
	return known.ticked(self)
}
