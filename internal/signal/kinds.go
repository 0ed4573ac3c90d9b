package signal

import (
	"io"
	"iter"
	"strings"

	"qnemesis/internal/checkpoint"
	"qnemesis/timeline"
)

// Kinds numbers a campaign's kinds of event. There are only so many numbers, so one may pass to
// another kind: see vacancy.go. Its exported methods change nothing that can be seen.
type Kinds struct {
	places []place

	// The rest follows from places.
	byName   map[string]timeline.Kind
	bySource map[string]int
	// ofNodes are the kinds that come from inside nodes, and not from the history.
	ofNodes timeline.KindSet
	// signer is nil after a change.
	signer *timeline.Kinds
}

func newKinds() Kinds {
	return Kinds{byName: map[string]timeline.Kind{}, bySource: map[string]int{}}
}

// place is what is known of the kind with one number.
type place struct {
	Name   string `cbor:"name"`
	OfNode bool   `cbor:"of-node"`
	// Message says that it sends or receives.
	Message bool `cbor:"message"`
	// Runs counts those that it came in.
	Runs int `cbor:"runs"`
	// Last is when it last came. Its Run is empty once that has finished.
	Last moment `cbor:"last"`
}

const overflowName = "(other kinds)"

func (k *Kinds) part() checkpoint.Part {
	var saved []place
	part := checkpoint.Value("kinds", 1, &k.places)
	part.Load = func(r io.Reader) error {
		err := checkpoint.Value(part.Name, part.Version, &saved).Load(r)
		for i, place := range saved {
			k.put(timeline.Kind(i), place)
		}
		return err
	}
	return part
}

// put gives a number, which is taken or the next, to a kind.
func (k *Kinds) put(kind timeline.Kind, p place) {
	if int(kind) == len(k.places) {
		k.places = append(k.places, place{})
	} else {
		old := k.places[kind].Name
		delete(k.byName, old)
		remove(&k.ofNodes, kind)
		if k.bySource[SourceOf(old)]--; k.bySource[SourceOf(old)] == 0 {
			delete(k.bySource, SourceOf(old))
		}
	}
	k.places[kind], k.signer = p, nil
	if kind != timeline.Overflow {
		k.byName[p.Name] = kind
		k.bySource[SourceOf(p.Name)]++
	}
	if p.OfNode {
		k.ofNodes.Add(kind)
	}
}

func remove(set *timeline.KindSet, kind timeline.Kind) { set[kind/64] &^= 1 << (kind % 64) }

func (k *Kinds) noteOnNode(kind timeline.Kind, message bool) {
	k.ofNodes.Add(kind)
	k.places[kind].OfNode = true
	k.places[kind].Message = k.places[kind].Message || message
}

// Name returns a kind's name.
func (k *Kinds) Name(kind timeline.Kind) string { return k.places[kind].Name }

// OfNode reports whether a kind comes from inside nodes, and not from the history.
func (k *Kinds) OfNode(kind timeline.Kind) bool { return k.ofNodes.Has(kind) }

// IsMessage reports whether a kind sends or receives.
func (k *Kinds) IsMessage(kind timeline.Kind) bool { return k.places[kind].Message }

// OfNodes yields the kinds that come from inside nodes.
func (k *Kinds) OfNodes() iter.Seq[timeline.Kind] { return k.ofNodes.All() }

// CountOfNodes returns how many kinds come from inside nodes.
func (k *Kinds) CountOfNodes() int { return k.ofNodes.Len() }

// Sign returns a summary's signature.
func (k *Kinds) Sign(summary *timeline.Summary) timeline.Signature {
	if k.signer == nil {
		k.signer = &timeline.Kinds{}
		for _, place := range k.places[:min(len(k.places), int(timeline.Overflow))] {
			k.signer.Intern(place.Name)
		}
		// No kind has the empty name, so this is Overflow if there is such a place.
		k.signer.Intern("")
	}
	return summary.Sign(k.signer)
}

// SourceOf is the part of a kind's name before a colon, such as "log".
func SourceOf(kind string) string {
	if source, _, found := strings.Cut(kind, ":"); found {
		return source
	}
	return ""
}
