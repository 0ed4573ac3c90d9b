package signal

import (
	"time"

	"qnemesis/timeline"
)

// When every place is taken, a new kind gets that of one which has stopped coming. A source with
// over half of them is a hog: it can only replace its own kinds, and any other source takes from it first.
const (
	// quietSpell is how long a kind has to stay away from its run to have stopped coming.
	quietSpell = time.Minute
	hogPlaces  = timeline.MaxKinds / 2
)

// moment is a time in a run.
type moment struct {
	Run  string        `cbor:"run"`
	Time time.Duration `cbor:"time"`
}

// stopped reports whether a kind has stopped coming, as far as another run or moment is concerned.
func (p *place) stopped(now moment) bool {
	if p.Last.Run != "" && p.Last.Run == now.Run {
		return now.Time-p.Last.Time > quietSpell
	}
	return p.Last.Run == "" || p.Runs <= 1
}

func (k *Kinds) isHog(source string) bool { return k.bySource[source] > hogPlaces }

// vacancy returns the place for a new kind from a source, or Overflow if there is none.
func (k *Kinds) vacancy(source string, now moment) timeline.Kind {
	if len(k.places) < int(timeline.Overflow) {
		return timeline.Kind(len(k.places))
	}
	hog, anyHog := "", false
	for other := range k.bySource {
		if k.isHog(other) {
			hog, anyHog = other, true
		}
	}
	found := timeline.Overflow
	for kind := range timeline.Overflow {
		p := &k.places[kind]
		if anyHog && SourceOf(p.Name) != hog || !p.stopped(now) && (!anyHog || source == hog) {
			continue
		}
		if found == timeline.Overflow || p.lesser(&k.places[found]) {
			found = kind
		}
	}
	return found
}

// lesser ranks a kind that few runs have had below others, as junk seldom repeats. A tie goes to the
// later place, which leaves the kinds that came before a flood.
func (p *place) lesser(other *place) bool { return p.Runs <= other.Runs }

// kindNamed returns the kind of an event that has just come.
func (r *Recorder) kindNamed(name string, at time.Duration) timeline.Kind {
	kind, known := r.atlas.Kinds.byName[name]
	if !known {
		kind = r.admitKind(name, at)
	}
	r.sight(kind, at)
	return kind
}

func (r *Recorder) sight(kind timeline.Kind, at time.Duration) {
	place := &r.atlas.Kinds.places[kind]
	if !r.s.Coverage.Kinds.Has(kind) {
		r.s.Coverage.Kinds.Add(kind)
		place.Runs++
	}
	place.Last, r.s.Latest = moment{r.run, at}, max(r.s.Latest, at)
}

func (r *Recorder) admitKind(name string, at time.Duration) timeline.Kind {
	kinds, source := &r.atlas.Kinds, SourceOf(name)
	kind, hog := timeline.Overflow, kinds.isHog(source)
	// Looking is slow, and a flood would have it done for each event.
	if !r.turnedAway[hog] {
		kind = kinds.vacancy(source, moment{r.run, at})
	}
	switch {
	case kind != timeline.Overflow:
		if int(kind) < len(kinds.places) {
			r.replacing(kind)
		}
		kinds.put(kind, place{Name: name})
	case len(kinds.places) == int(timeline.Overflow):
		kinds.put(kind, place{Name: overflowName})
		fallthrough
	default:
		r.turnedAway[hog] = true
	}
	return kind
}

// Forget says that a kind's number is passing to another kind.
func (r *Recorder) Forget(kind timeline.Kind) {
	if !r.s.Coverage.Kinds.Has(kind) {
		return
	}
	remove(&r.s.Coverage.Kinds, kind)
	remove(&r.s.Recent.FaultKinds, kind)
	r.s.Coverage.Forgotten++
	r.s.Recent.Renamed[kind] = r.s.Latest
	if last := r.atlas.Kinds.places[kind].Last; last.Run == r.run {
		r.s.Recent.Renamed[kind] = last.Time
	}
	clear(r.opKinds)
}

// leave lets the places of the run's kinds go to others.
func (r *Recorder) leave() {
	for i := range r.atlas.Kinds.places {
		if last := &r.atlas.Kinds.places[i].Last; last.Run == r.run {
			*last = moment{}
		}
	}
}
