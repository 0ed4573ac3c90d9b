package adaptive

import (
	"math"
	"slices"
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/timeline"
)

// Uncommon events come in bursts: a start-up, an election, a snapshot. Each is an occasion, named after
// its first or rarest event. A spot is a place to strike: an event by itself, or the first of its kind in an occasion.

// maxSpots bounds the work of a decision.
const maxSpots = 2048

// alone is the After of a spot that waits for nothing.
const alone = timeline.Overflow

type spotKey struct {
	After timeline.Kind `cbor:"after"`
	Kind  timeline.Kind `cbor:"kind"`
}

func (k spotKey) occasion() timeline.Kind {
	if k.After == alone {
		return k.Kind
	}
	return k.After
}

type spot struct {
	Key spotKey `cbor:"key"`
	// Occasion is the one that it last came in, or its own kind.
	Occasion timeline.Kind `cbor:"occasion"`
	// Sightings counts it, and Merit sums what they were worth. An event by itself is worth the substance
	// of the occasion that it came in, and one after another the more, the sooner it came than chance would have it.
	Sightings float64 `cbor:"sightings"`
	Merit     float64 `cbor:"merit"`
	// Gap is the longest that it has lately come after its occasion began.
	Gap time.Duration `cbor:"gap"`
	// Last is the campaign's clock when it was last seen.
	Last time.Duration `cbor:"last"`
	// Tried counts the strikes with each blow. Tries counts them all, and the misses.
	Tried []float64 `cbor:"tried"`
	Tries float64   `cbor:"tries"`
	// Features are what the learner knows it by.
	Features []int32 `cbor:"features"`
}

func (s *spot) tried(blow int32) float64 {
	if int(blow) < len(s.Tried) {
		return s.Tried[blow]
	}
	return 0
}

// fade forgets old strikes, since a bug may take several and the system may have changed.
func (s *spot) fade(elapsed time.Duration) {
	if s.Tries == 0 {
		return
	}
	kept := math.Exp(-elapsed.Seconds() / params.memory.Seconds())
	s.Tries *= kept
	for i := range s.Tried {
		s.Tried[i] *= kept
	}
}

type kindRecord struct {
	Count float64 `cbor:"count"`
	// Began counts the occasions that it began, and Followers the uncommon kinds that came in them.
	Began     float64 `cbor:"began"`
	Followers float64 `cbor:"followers"`
	// File is the shape of the file that it is an operation on, if any.
	File string `cbor:"file,omitempty"`
}

// substance is small for an event that nothing follows, as a timer's is, and for one of a crowd, as a start-up's are.
func (r *kindRecord) substance() float64 {
	followers := (r.Followers + 1) / (r.Began + 1)
	return min(1, followers+params.lateWeight, math.Sqrt(params.crowd/followers))
}

// atlas is what a campaign knows of events.
type atlas struct {
	// Clock is the time of all the runs together.
	Clock time.Duration `cbor:"clock"`
	Kinds []kindRecord  `cbor:"kinds"`
	Spots []spot        `cbor:"spots"`
	// Blows numbers the learner's actions that strike.
	Blows strategy.Numbering[int32] `cbor:"blows"`
	// LateSources are the sources of events that could not freeze their node, the last time that one was asked to.
	LateSources map[string]bool `cbor:"late-sources"`
	// Files are by their shapes, of which agents give few.
	Files map[string]*fileRecord `cbor:"files,omitempty"`
	// places follows from Spots.
	places map[spotKey]int
}

func (a *atlas) kind(kind timeline.Kind) *kindRecord {
	for len(a.Kinds) <= int(kind) {
		a.Kinds = append(a.Kinds, kindRecord{})
	}
	return &a.Kinds[kind]
}

// find returns nil for a spot that isn't known.
func (a *atlas) find(key spotKey) *spot {
	if a.places == nil {
		a.places = map[spotKey]int{}
		for i, s := range a.Spots {
			a.places[s.Key] = i
		}
	}
	if at, known := a.places[key]; known {
		return &a.Spots[at]
	}
	return nil
}

func (a *atlas) sight(key spotKey, gap time.Duration, merit float64) *spot {
	s := a.find(key)
	if s == nil {
		if len(a.Spots) == maxSpots {
			a.dropStalest()
			a.find(key)
		}
		a.places[key], a.Spots = len(a.Spots), append(a.Spots, spot{Key: key})
		s = &a.Spots[len(a.Spots)-1]
	}
	s.fade(a.Clock - s.Last)
	s.Occasion = key.occasion()
	s.Sightings, s.Merit, s.Gap, s.Last = s.Sightings+1, s.Merit+merit, max(gap, (s.Gap+gap)/2), a.Clock
	return s
}

// dropStalest makes room by dropping the quarter of the spots that have gone unseen for longest.
func (a *atlas) dropStalest() {
	times := make([]time.Duration, len(a.Spots))
	for i, s := range a.Spots {
		times[i] = s.Last
	}
	slices.Sort(times)
	a.drop(func(s spot) bool { return s.Last <= times[len(times)/4] })
}

func (a *atlas) drop(unwanted func(spot) bool) {
	a.places, a.Spots = nil, slices.DeleteFunc(a.Spots, unwanted)
}

func (a *atlas) forget(kind timeline.Kind) {
	a.drop(func(s spot) bool { return s.Key.Kind == kind || s.Key.After == kind })
	delete(a.Files, a.kind(kind).File)
	*a.kind(kind) = kindRecord{}
}

// rate is how many events of a kind a node has in a second.
func (a *atlas) rate(kind timeline.Kind, nodes int) float64 {
	return a.kind(kind).Count / float64(nodes) / (a.Clock + time.Second).Seconds()
}

func (a *atlas) isRecent(s *spot) bool { return a.Clock-s.Last < params.atHand }

func (a *atlas) isAtHand(s *spot) bool {
	return a.isRecent(s) && s.Sightings*params.atHand.Seconds() >= a.Clock.Seconds()
}

func (a *atlas) isExact(kinds *signal.Kinds, kind timeline.Kind) bool {
	return !kinds.IsMessage(kind) && !a.LateSources[signal.SourceOf(kinds.Name(kind))]
}

// worth is from 0 to 1. That of one event after another is low if the second comes there by chance, or comes nowhere else.
func (a *atlas) worth(s *spot) float64 {
	if s.Key.After == alone {
		return s.Merit / s.Sightings
	}
	elsewhere := 1 - s.Sightings/max(s.Sightings, a.kind(s.Key.Kind).Count)
	occasion := a.kind(s.Key.After)
	regular := max(0, s.Merit) / max(s.Sightings, math.Sqrt(s.Sightings*occasion.Began))
	// The middle of an occasion passes for a beginning when a pause has split it.
	begins := occasion.Began / max(1, occasion.Count)
	return params.pairWeight * occasion.substance() * elsewhere * regular * begins
}

// isSurprise reports whether a kind is much rarer than an occasion, and so a branch that it seldom takes.
func (a *atlas) isSurprise(occasion, kind timeline.Kind) bool {
	return a.kind(kind).Count*params.rarerBy <= a.kind(occasion).Began
}

// occasion is the one that a node is in, or was last in.
type occasion struct {
	Kind  timeline.Kind `cbor:"kind"`
	Began time.Duration `cbor:"began"`
	Ends  time.Duration `cbor:"ends"`
	// Latest is the time of its last uncommon event, and Kinds are those that have come.
	Latest time.Duration   `cbor:"latest"`
	Kinds  []timeline.Kind `cbor:"kinds"`
}

// follow takes each event in the timeline's order.
func (p *planner) follow(v strategy.View, event timeline.Event) {
	kinds, known, kind := v.Kinds(), &p.campaign.atlas, event.Kind
	if !kinds.OfNode(kind) || kind == timeline.Overflow {
		return
	}
	record := known.kind(kind)
	record.Count, record.File = record.Count+1, known.noteFile(kinds.Name(kind))
	rate, now := known.rate(kind, len(p.s.Occasions)), &p.s.Occasions[event.Node]
	uncommon, within := rate < params.commonRate, event.Time < now.Ends && p.uses(protocol.Summaries)
	switch {
	case kinds.IsMessage(kind):
		// Both ends report it, and late.
		if uncommon {
			p.sight(v, spotKey{alone, kind}, 0, 1)
		}
		return
	case uncommon && (!within || known.isSurprise(now.Kind, kind)):
		*now = occasion{Kind: kind, Began: event.Time, Kinds: append(now.Kinds[:0], kind)}
		p.begin(v, kind, event.Time)
	case !within:
		p.sight(v, spotKey{alone, kind}, 0, 1)
	case !slices.Contains(now.Kinds, kind):
		if now.Kinds = append(now.Kinds, kind); uncommon {
			known.kind(now.Kind).Followers++
		}
		if known.isExact(kinds, kind) {
			// By chance, this is spread evenly from -1 to 1.
			caused := 2*math.Exp(-rate*(event.Time-now.Latest).Seconds()) - 1
			p.sight(v, spotKey{now.Kind, kind}, event.Time-now.Began, caused)
			p.sight(v, spotKey{alone, kind}, 0, known.kind(now.Kind).substance()).Occasion = now.Kind
		}
	}
	if uncommon {
		now.Latest, now.Ends = event.Time, event.Time+params.lull
	}
}

func (p *planner) begin(v strategy.View, kind timeline.Kind, at time.Duration) {
	record := p.campaign.atlas.kind(kind)
	record.Began++
	p.sight(v, spotKey{alone, kind}, 0, record.substance())
	p.s.Seen.Occasions = addOnce(p.s.Seen.Occasions, kind)
	if p.uses(protocol.Learning) && len(p.s.Trail) > 0 {
		p.campaign.scales[p.s.Scale].Yield += 1 / record.Count
		p.noteRoute(kind, at)
	}
}

func (p *planner) sight(v strategy.View, key spotKey, gap time.Duration, merit float64) *spot {
	s := p.campaign.atlas.sight(key, gap, merit)
	if numbers := &p.campaign.learned.Features; s.Features == nil {
		source := signal.SourceOf(v.Kinds().Name(key.Kind))
		s.Features = []int32{numbers.Of(feature{Fact: "from " + source}), numbers.Of(feature{"at", key.Kind}), numbers.Of(feature{"in", key.occasion()})}
	}
	p.s.Seen.Spots = addOnce(p.s.Seen.Spots, key)
	return s
}
