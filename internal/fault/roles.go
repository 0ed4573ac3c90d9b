package fault

import (
	"slices"

	"qnemesis/edn"
	"qnemesis/internal/fault/naming"
	"qnemesis/internal/protocol"
)

// roles knows what each :f does, from what the test has declared and from the names met so far.
type roles struct {
	catalogue *Catalogue
	declared  naming.Declared
	met       *namesMet
	// meanings is nil after a change.
	meanings map[string]naming.Meaning
}

// namesMet is what a run has learned of its ops since its setup.
type namesMet struct {
	// Fs are in order of first appearance.
	Fs      []string    `cbor:"fs"`
	Healing []string    `cbor:"healing"`
	Pairs   [][2]string `cbor:"pairs"`
}

func namesOf(fs []edn.Value) (names []string) {
	for _, f := range fs {
		names = append(names, f.Name())
	}
	return names
}

func declaredBy(setup protocol.Setup) naming.Declared {
	declared := naming.Declared{Healing: namesOf(setup.Healing), Idle: namesOf(setup.Idle), OneShot: namesOf(setup.OneShot)}
	for _, fault := range setup.Faults {
		if fault.Undo != nil {
			declared.Pairs = append(declared.Pairs, naming.Pair{Fault: fault.F.Name(), Healing: fault.Undo.F.Name()})
		}
	}
	for _, pair := range setup.Pairs {
		declared.Pairs = append(declared.Pairs, naming.Pair{Fault: pair.Fault.Name(), Healing: pair.Healing.Name()})
	}
	return declared
}

func learn[T comparable](r *roles, known *[]T, item T) {
	if len(*known) < protocol.MaxFaults && !slices.Contains(*known, item) {
		*known, r.meanings = append(*known, item), nil
	}
}

func (r *roles) meetOffer(offer protocol.Offer) {
	f := offer.F.Name()
	if learn(r, &r.met.Fs, f); offer.Heals {
		learn(r, &r.met.Healing, f)
	}
	for _, fault := range offer.Undoes {
		learn(r, &r.met.Pairs, [2]string{fault.Name(), f})
	}
}

func (r *roles) all() map[string]naming.Meaning {
	if r.meanings != nil {
		return r.meanings
	}
	declared := r.declared
	declared.Healing, declared.Pairs = slices.Concat(declared.Healing, r.met.Healing), slices.Clone(declared.Pairs)
	for _, pair := range r.met.Pairs {
		declared.Pairs = append(declared.Pairs, naming.Pair{Fault: pair[0], Healing: pair[1]})
	}
	r.meanings = naming.Classify(r.met.Fs, declared)
	// The catalogue has the last word on its own faults.
	for _, fault := range r.catalogue.Faults {
		meaning := r.meanings[fault.F.Name()]
		if meaning.Effect = string(fault.Effect); meaning.Role == naming.Healing {
			meaning.Role = naming.Unknown
		}
		r.meanings[fault.F.Name()] = meaning
	}
	return r.meanings
}

func (r *roles) of(f string) naming.Meaning { return r.all()[f] }

// hitsWhatIsWatched reports whether a fault must show in the process that an agent watches. Of several with
// one effect, each may be for another process. A power loss is for them all, and so casts no doubt on a kill.
func (r *roles) hitsWhatIsWatched(f string) bool {
	effect := r.of(f).Effect
	for other, meaning := range r.all() {
		if other != f && meaning.Effect == effect && !naming.CutsPower(other) {
			return naming.CutsPower(f)
		}
	}
	return true
}
