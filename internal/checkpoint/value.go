package checkpoint

import (
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"

	"qnemesis/internal/must"
)

var (
	// Sorted keys make the same state the same bytes, which the store then doesn't write again.
	encoding = must.Get(cbor.EncOptions{Sort: cbor.SortBytewiseLexical}.EncMode())
	decoding = must.Get(cbor.DecOptions{
		// State that was saved and has nowhere to go would be lost in silence.
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		// Logs hold any bytes, and what was saved has passed the limits on input already.
		UTF8: cbor.UTF8DecodeInvalid, MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode())
)

// Value is a part that holds state as CBOR. The fields' cbor tags are the format, and their
// names in Go are not. Adding a field needs no new version, if its zero suits older data.
func Value[State any](name string, version uint32, state *State) Part {
	return Part{
		Label: Label{name, version},
		Save:  func(w io.Writer) error { return encoding.NewEncoder(w).Encode(state) },
		Load:  func(r io.Reader) error { return decoding.NewDecoder(r).Decode(state) },
	}
}
