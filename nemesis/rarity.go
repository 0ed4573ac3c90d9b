package nemesis

import (
	"math"
	"slices"
	"time"

	"qnemesis/timeline"
)

const (
	// A step's weather is what it did (nothing, a fault or healing), and whether clients succeeded in it.
	weathers = 6
	// Kinds below minRelevance are noise.
	minRelevance = 0.3
	// A node's kinds that occur in under crowdShare of the steps make a crowd if a step has more than smallCrowd of them.
	crowdShare = 0.4
	smallCrowd = 6
)

// rarity is a campaign's record of how often each kind of event occurs, and when.
type rarity struct {
	Steps int
	// Exposure is the seconds that nodes have spent running in each weather.
	Exposure [weathers]float64
	Kinds    []kindRecord
}

type kindRecord struct {
	// Steps counts the steps in which the kind occurred.
	Steps  int
	Counts [weathers]float64
	Total  float64
	// Relevance is 1 for a kind that depends on the weather or may yet, and falls towards 0 for one that doesn't.
	Relevance float64
	// Sightings counts the nodes and steps in which the kind was uncommon, and Crowding sums how little it stood out in them.
	Sightings, Crowding float64
}

func (r *Run) noteRarity() {
	book, step := &r.campaign.s.Rarity, &r.s.Step
	weather := 0
	if step.Record.Heals {
		weather = 1
	} else if step.Record.F != "" {
		weather = 2
	}
	if r.s.Clients.InStep.OK > 0 {
		weather += 3
	}
	stopped := union(r.s.Condition.suffering(&r.s.Setup, Kill), r.s.Condition.suffering(&r.s.Setup, Pause))
	book.note(weather, (r.s.Now-step.Record.Start)*time.Duration(len(r.s.Setup.Nodes)-len(stopped)), r.s.InStep.Kinds)
	for node := range r.s.Setup.Nodes {
		book.noteCrowd(slices.DeleteFunc(slices.Clone(r.s.StepSummary.Firsts(node)), func(kind timeline.Kind) bool {
			return !r.campaign.s.NodeKinds.Has(kind) || book.share(kind) >= crowdShare
		}))
	}
}

func (b *rarity) noteCrowd(together []timeline.Kind) {
	for _, kind := range together {
		b.Kinds[kind].Sightings++
		b.Kinds[kind].Crowding += max(0, 1-smallCrowd/float64(len(together)))
	}
}

// prominence is 1 for a kind that occurs by itself, and small for one of many
// that occur together, as the lines of a start-up do. Each is rare, but they are one occasion.
func (b *rarity) prominence(kind timeline.Kind) float64 {
	record := b.of(kind)
	return 1 - record.Crowding/max(1, record.Sightings)
}

// tells reports whether a kind occurs in under a share of the steps, and isn't noise.
func (b *rarity) tells(kind timeline.Kind, share float64) bool {
	return b.share(kind) < share && b.of(kind).Relevance >= minRelevance
}

func (b *rarity) note(weather int, running time.Duration, counts []int32) {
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
			if record.Steps < 64 || record.Steps%16 == 0 {
				record.Relevance = b.relevance(record)
			}
		}
	}
}

// relevance measures how far a kind is from occurring at one rate whatever is
// done to the cluster, which is how noise occurs: the Kullback-Leibler
// divergence from that, with the benefit of the doubt while there are few events.
func (b *rarity) relevance(record *kindRecord) float64 {
	const clearDivergence, doubt, floor = 0.15, 0.5, 0.02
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
	return max(floor, min(1, (max(0, evidence)+doubt)/record.Total/clearDivergence))
}

func (b *rarity) of(kind timeline.Kind) kindRecord {
	if int(kind) < len(b.Kinds) {
		return b.Kinds[kind]
	}
	return kindRecord{Relevance: 1}
}

// share is the share of steps in which a kind occurs.
func (b *rarity) share(kind timeline.Kind) float64 {
	return float64(b.of(kind).Steps+1) / float64(b.Steps+1)
}

// perStep is how many events of a kind a step has on average.
func (b *rarity) perStep(kind timeline.Kind) float64 {
	return (b.of(kind).Total + 1) / float64(b.Steps+1)
}

// stepCounts counts the events of the step so far.
type stepCounts struct {
	Kinds []int32
	// Work counts the messages that each node sent, and the client ops that it served.
	Work []int
}

func (c *stepCounts) add(event timeline.Event) {
	for len(c.Kinds) <= int(event.Kind) {
		c.Kinds = append(c.Kinds, 0)
	}
	c.Kinds[event.Kind]++
	if event.Send != 0 {
		c.Work[event.Node]++
	}
}

func (c *stepCounts) reset() {
	clear(c.Kinds)
	clear(c.Work)
}
