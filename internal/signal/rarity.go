package signal

import (
	"math"
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// Weather is what a step did (nothing, a fault or healing), and whether clients succeeded in it.
type Weather int

const weathers = 6

// WeatherOf returns the weather of a step.
func WeatherOf(step protocol.Step, clientsSucceeded bool) (weather Weather) {
	if step.Heals {
		weather = 1
	} else if step.F != "" {
		weather = 2
	}
	if clientsSucceeded {
		weather += 3
	}
	return weather
}

// Noise says when a kind occurs at one rate whatever is done to the cluster.
type Noise struct {
	// ClearDivergence is how far from one rate a kind must be to be fully relevant, in nats for each event.
	ClearDivergence float64
	// Doubt is the evidence, in nats, that a kind is credited with while it has few events.
	Doubt float64
	// Floor is the least relevance, so that no kind is written off for good.
	Floor float64
}

// Rarity is a record of how often each kind of event occurs, and when. The zero value is ready to use.
type Rarity struct {
	Steps int `cbor:"steps"`
	// Exposure is the seconds that nodes have spent running in each weather.
	Exposure [weathers]float64 `cbor:"exposure"`
	Kinds    []kindRecord      `cbor:"kinds"`
}

type kindRecord struct {
	// Steps counts the steps in which the kind occurred.
	Steps     int               `cbor:"steps"`
	Counts    [weathers]float64 `cbor:"counts"`
	Total     float64           `cbor:"total"`
	Relevance float64           `cbor:"relevance"`
	// Sightings counts the nodes and steps in which the kind was uncommon, and Crowding sums how little it stood out in them.
	Sightings float64 `cbor:"sightings"`
	Crowding  float64 `cbor:"crowding"`
}

// NoteStep takes the count of each kind in a step, and the time that its nodes spent running, added up.
func (b *Rarity) NoteStep(weather Weather, running time.Duration, counts []int32, noise Noise) {
	b.Steps++
	b.Exposure[weather] += running.Seconds()
	for len(b.Kinds) < len(counts) {
		b.Kinds = append(b.Kinds, kindRecord{Relevance: 1})
	}
	for kind, count := range counts {
		if count > 0 {
			record := &b.Kinds[kind]
			record.Steps++
			record.Counts[weather] += float64(count)
			record.Total += float64(count)
			// Relevance is costly to work out, and hardly moves once a kind is well known.
			if record.Steps < 64 || record.Steps%16 == 0 {
				record.Relevance = b.relevance(record, noise)
			}
		}
	}
}

// relevance is the Kullback-Leibler divergence from one rate in all weathers, scaled to at most 1.
func (b *Rarity) relevance(record *kindRecord, noise Noise) float64 {
	exposure := 0.0
	for _, seconds := range b.Exposure {
		exposure += seconds + 1
	}
	evidence := -(weathers - 1) / 2.0 // what chance alone gives
	for weather, count := range record.Counts {
		if count > 0 {
			evidence += count * math.Log(count/record.Total*exposure/(b.Exposure[weather]+1))
		}
	}
	return max(noise.Floor, min(1, (max(0, evidence)+noise.Doubt)/record.Total/noise.ClearDivergence))
}

// NoteCrowd takes the uncommon kinds that one node had in the last step. Up to few of them are no crowd.
func (b *Rarity) NoteCrowd(together []timeline.Kind, few float64) {
	for _, kind := range together {
		b.Kinds[kind].Sightings++
		b.Kinds[kind].Crowding += max(0, 1-few/float64(len(together)))
	}
}

// Forget makes a kind one that has never occurred.
func (b *Rarity) Forget(kind timeline.Kind) {
	if int(kind) < len(b.Kinds) {
		b.Kinds[kind] = kindRecord{Relevance: 1}
	}
}

// Prominence is 1 for a kind that occurs by itself, and small for one of many
// that occur together, as the lines of a start-up do. Each is rare, but they are one occasion.
func (b *Rarity) Prominence(kind timeline.Kind) float64 {
	record := b.of(kind)
	return 1 - record.Crowding/max(1, record.Sightings)
}

// Relevance is 1 for a kind that depends on the weather or may yet, and falls towards 0 for noise.
func (b *Rarity) Relevance(kind timeline.Kind) float64 { return b.of(kind).Relevance }

// Share is the share of steps in which a kind occurs.
func (b *Rarity) Share(kind timeline.Kind) float64 {
	return float64(b.of(kind).Steps+1) / float64(b.Steps+1)
}

// PerStep is how many events of a kind a step has on average.
func (b *Rarity) PerStep(kind timeline.Kind) float64 {
	return (b.of(kind).Total + 1) / float64(b.Steps+1)
}

func (b *Rarity) of(kind timeline.Kind) kindRecord {
	if int(kind) < len(b.Kinds) {
		return b.Kinds[kind]
	}
	return kindRecord{Relevance: 1}
}
