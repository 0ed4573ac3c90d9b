package fault

import (
	"slices"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

// Move is the sort of thing that a choice does.
type Move uint8

// The moves.
const (
	Rest Move = iota
	Inject
	Undo
	TakeOffer
)

// noValue is the Spec of a fault whose value the test fills in.
const noValue = -1

// Choice is something that a step could do.
type Choice struct {
	Move Move `cbor:"move"`
	// Index is the position in the catalogue or among the offers, and Spec among the fault's values.
	Index int `cbor:"index"`
	Spec  int `cbor:"spec"`
	// Group names the kind of fault, and Name the choice within it.
	Group string `cbor:"group"`
	Name  string `cbor:"name"`
	Heals bool   `cbor:"heals"`
	// Targeted says that we pick the nodes, and Reach how many.
	Targeted bool `cbor:"targeted"`
	Reach    int  `cbor:"reach"`
	// Allowed says that the test's own generator could do this now; Pointless, that it would change nothing.
	Allowed   bool `cbor:"allowed"`
	Pointless bool `cbor:"pointless"`
	// Share is its part of its group's prior.
	Share float64 `cbor:"share"`
}

// Resting is the choice to do nothing.
func Resting() Choice {
	return Choice{Move: Rest, Group: "(nothing)", Name: "do nothing", Allowed: true, Share: 1}
}

// Menu is doing nothing and every fault of a catalogue, with each group together.
type Menu []Choice

// Menu lists the catalogue's choices.
func (c *Catalogue) Menu() Menu {
	all := Menu{Resting()}
	for i, fault := range c.Faults {
		base := Choice{Move: Inject, Index: i, Spec: noValue, Group: fault.F.Name(), Name: fault.F.Name(), Share: 1}
		if len(fault.Values) == 0 {
			all = append(all, base)
		}
		for spec, value := range fault.Values {
			option := base
			option.Reach, option.Targeted = reach(fault.Effect, value, len(c.Nodes))
			option.Spec, option.Name, option.Share = spec, base.Name+" "+value.Name(), 1/float64(len(fault.Values))
			all = append(all, option)
		}
	}
	return all
}

// Choices lists what the test has, allowed now or not. Each offer's Heals must be set.
func (m Menu) Choices(now Condition, offers []protocol.Offer) []Choice {
	all := append(make([]Choice, 0, len(m)+len(now.Faults)+len(offers)), m...)
	allDown := len(now.Suffering(protocol.Kill)) == len(now.Nodes)
	all[0].Pointless = allDown
	for i := 1; i < len(all); i++ {
		option := &all[i]
		option.Allowed = now.Ready(option.Index)
		option.Pointless = allDown && now.Faults[option.Index].Effect == protocol.Pause || option.Targeted && option.Reach == 0
	}
	return appendOffers(appendUndos(all, now), offers)
}

func appendUndos(all []Choice, now Condition) []Choice {
	for i, fault := range now.Faults {
		if fault.Undo == nil {
			continue
		}
		name := fault.Undo.F.Name()
		option := Choice{Move: Undo, Index: i, Group: name, Name: name, Heals: true, Allowed: now.Active(i), Share: 1}
		if twin := slices.IndexFunc(all, func(c Choice) bool { return c.Group == name }); twin < 0 {
			all = append(all, option)
		} else if option.Allowed {
			all[twin] = option
		}
	}
	return all
}

func appendOffers(all []Choice, offers []protocol.Offer) []Choice {
	sizes := map[string]float64{}
	for _, offer := range offers {
		sizes[offer.F.Name()]++
	}
	for i, offer := range offers {
		group := offer.F.Name()
		option := Choice{Move: TakeOffer, Index: i, Group: group, Name: group, Heals: offer.Heals, Allowed: true, Share: 1 / sizes[group]}
		// Other values, such as a clock's offset, may never come again.
		if offer.Value.Kind == edn.KindKeyword {
			option.Name += " " + offer.Value.Text
		}
		all = append(all, option)
	}
	return all
}

// Sensible leaves the choices that are allowed and would change something, or else resting.
func Sensible(all []Choice) []Choice {
	sensible := slices.DeleteFunc(slices.Clone(all), func(c Choice) bool { return !c.Allowed || c.Pointless })
	if len(sensible) == 0 {
		return []Choice{Resting()}
	}
	return sensible
}

// Prior weighs the kinds of fault alike, and each kind of healing urgency times as much.
// With an urgency of 1, doing nothing gets restShare of the whole.
func Prior(options []Choice, urgency, restShare float64) []float64 {
	weights, total := make([]float64, len(options)), 0.0
	for i, option := range options {
		if weights[i] = option.Share; option.Heals {
			weights[i] *= urgency
		}
		if option.Move != Rest {
			total += weights[i]
		}
	}
	if options[0].Move == Rest && total > 0 {
		weights[0] = total * restShare / (1 - restShare) / urgency
	}
	return weights
}
