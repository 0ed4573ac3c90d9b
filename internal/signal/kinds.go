package signal

import (
	"io"
	"iter"
	"strings"

	"qnemesis/internal/checkpoint"
	"qnemesis/timeline"
)

// Kinds numbers a campaign's kinds of event. Its exported methods change nothing that can be seen.
type Kinds struct {
	places []place
	names  timeline.Kinds
	// ofNodes are the kinds that come from inside nodes, and not from the history.
	ofNodes timeline.KindSet
}

// place is what is known of the kind with one number.
type place struct {
	Name   string `cbor:"name"`
	OfNode bool   `cbor:"of-node"`
	// Message says that it sends or receives.
	Message bool `cbor:"message"`
}

func (k *Kinds) part() checkpoint.Part {
	part := checkpoint.Value("kinds", 1, &k.places)
	load := part.Load
	part.Load = func(r io.Reader) error {
		err := load(r)
		for _, place := range k.places {
			if kind := k.names.Intern(place.Name); place.OfNode {
				k.ofNodes.Add(kind)
			}
		}
		return err
	}
	return part
}

func (k *Kinds) intern(name string) timeline.Kind {
	kind := k.names.Intern(name)
	if int(kind) == len(k.places) {
		k.places = append(k.places, place{Name: k.names.Name(kind)})
	}
	return kind
}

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
func (k *Kinds) Sign(summary *timeline.Summary) timeline.Signature { return summary.Sign(&k.names) }

// SourceOf is the part of a kind's name before a colon, such as "log".
func SourceOf(kind string) string {
	if source, _, found := strings.Cut(kind, ":"); found {
		return source
	}
	return ""
}
