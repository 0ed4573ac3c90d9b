package repro

import (
	"cmp"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

// closely is how soon after an event a fault must land to have interrupted its work.
const closely = 50 * time.Millisecond

// onlooker notes what each kill or pause interrupted. A fault that fell in a
// narrow window by luck can then be made a strike, which needs none.
type onlooker struct {
	target.Chooser
	freezes bool
	latest  map[string]nemesis.Event
	counts  map[string]int
	// begun is the decision of the last op to begin, and ended is its completion until the events have caught up.
	begun int64
	ended edn.Op
	// interrupted holds the last event of each of an op's victims, by its position.
	interrupted map[int][]Event
}

func newOnlooker(chooser target.Chooser, freezes bool) *onlooker {
	return &onlooker{
		Chooser: chooser, freezes: freezes,
		latest: map[string]nemesis.Event{}, counts: map[string]int{}, interrupted: map[int][]Event{},
	}
}

func (o *onlooker) AddOps(batch int64, ops []edn.Op) error {
	for i := range ops {
		if decision := ops[i].Decision; decision != 0 && decision == o.begun {
			o.ended = ops[i]
		} else if decision != 0 {
			o.begun = decision
		}
	}
	return o.Chooser.AddOps(batch, ops)
}

// AddEvents keeps them from the engine, which needs none to judge the simulated cluster, and is much quicker without.
func (o *onlooker) AddEvents(_ int64, events nemesis.Events) error {
	for _, event := range events.Events {
		o.latest[events.Node] = event
		o.counts[event.Kind]++
	}
	return nil
}

func (o *onlooker) Next(request nemesis.Request) (nemesis.Decision, error) {
	// An op on processes completes with a map of the nodes that it hit.
	if position := int(o.ended.Decision) - 1; o.ended.Value.Kind == edn.KindMap {
		for entry := range slices.Chunk(o.ended.Value.Items, 2) {
			node := entry[0].Name()
			if event, ok := o.latest[node]; ok && o.ended.Time-event.Time <= closely {
				o.interrupted[position] = append(o.interrupted[position], Event{Kind: event.Kind, Node: node, Freeze: o.freezes})
			}
		}
	}
	o.ended = edn.Op{}
	return o.Chooser.Next(request)
}

// landings gives each op the rarest of the events that it interrupted.
func (o *onlooker) landings() map[int]Event {
	landings := map[int]Event{}
	for position, events := range o.interrupted {
		landings[position] = slices.MinFunc(events, func(a, b Event) int { return cmp.Compare(o.counts[a.Kind], o.counts[b.Kind]) })
	}
	return landings
}
