package timeline

import (
	"hash/fnv"
	"iter"
	"math/bits"

	"qnemesis/internal/gobbed"
)

// MaxKinds bounds the kinds of event, since a summary holds pairs of them.
const MaxKinds = 1024

// Kind is a kind of event, numbered by Kinds.
type Kind uint16

// Overflow is the kind shared by every name that comes after MaxKinds is reached.
const Overflow Kind = MaxKinds - 1

// Kinds numbers the names of event kinds. The zero value is ready to use.
type Kinds struct {
	names  []string
	hashes []uint64
	byName map[string]Kind
}

// Intern returns the kind with this name, adding it if it is new.
func (k *Kinds) Intern(name string) Kind {
	if kind, ok := k.byName[name]; ok {
		return kind
	}
	if len(k.names) == MaxKinds {
		return Overflow
	}
	if len(k.names) == int(Overflow) {
		name = "(other kinds)"
	}
	if k.byName == nil {
		k.byName = map[string]Kind{}
	}
	kind := Kind(len(k.names))
	hash := fnv.New64a()
	hash.Write([]byte(name))
	k.byName[name] = kind
	k.names = append(k.names, name)
	k.hashes = append(k.hashes, mix(hash.Sum64()))
	return kind
}

// Name returns the name of a kind.
func (k *Kinds) Name(kind Kind) string { return k.names[kind] }

// MarshalBinary saves the names.
func (k *Kinds) MarshalBinary() ([]byte, error) { return gobbed.Marshal(&k.names) }

// UnmarshalBinary restores what MarshalBinary saved.
func (k *Kinds) UnmarshalBinary(data []byte) error {
	var names []string
	if err := gobbed.Unmarshal(data, &names); err != nil {
		return err
	}
	*k = Kinds{}
	for _, name := range names {
		k.Intern(name)
	}
	return nil
}

// KindSet is a set of kinds.
type KindSet [MaxKinds / 64]uint64

// Add puts kind in the set.
func (s *KindSet) Add(kind Kind) { s[kind/64] |= 1 << (kind % 64) }

// Has reports whether kind is in the set.
func (s *KindSet) Has(kind Kind) bool { return s[kind/64]&(1<<(kind%64)) != 0 }

// Union adds every kind of other.
func (s *KindSet) Union(other *KindSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

// Len returns the number of kinds in the set.
func (s *KindSet) Len() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the kinds in order.
func (s *KindSet) All() iter.Seq[Kind] {
	return func(yield func(Kind) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(Kind(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}
