package nemesis

import (
	"slices"

	"qnemesis/edn"
)

type move uint8

const (
	rest move = iota
	inject
	undo
	takeOffer
)

// noValue is the Spec of a fault whose value the test fills in.
const noValue = -1

// choice is something that a step could do.
type choice struct {
	Move move
	// Index is the position in the catalogue or among the offers, and Spec among the fault's values.
	Index, Spec int
	Aim         aim
	// Group names the kind of fault, and Name the choice within it.
	Group, Name string
	Heals       bool
	// Targeted says that the engine picks the nodes, and Reach how many.
	Targeted bool
	Reach    int
	// Allowed says that the test's own generator could do this now; Pointless, that it would change nothing.
	Allowed, Pointless bool
	// Share is its part of its group's prior.
	Share float64
}

var resting = choice{Move: rest, Group: "(nothing)", Name: "do nothing", Allowed: true, Share: 1}

// catalogueChoices lists doing nothing and every fault of the catalogue, with each group together.
func (r *Run) catalogueChoices() []choice {
	all := []choice{resting}
	for i, fault := range r.s.Setup.Faults {
		base := choice{Move: inject, Index: i, Spec: noValue, Group: fault.F.Name(), Name: fault.F.Name(), Share: 1}
		if len(fault.Values) == 0 {
			all = append(all, base)
		}
		for spec, value := range fault.Values {
			option := base
			option.Reach, option.Targeted = reach(fault.Effect, value, len(r.s.Setup.Nodes))
			option.Spec, option.Name, option.Share = spec, base.Name+" "+value.Name(), 1/float64(len(fault.Values))
			all = append(all, option)
		}
	}
	return all
}

// choices lists what the test has, allowed now or not.
func (r *Run) choices(now condition, offers []Offer) []choice {
	setup := &r.s.Setup
	all := append(make([]choice, 0, len(r.menu)+len(setup.Faults)+len(offers)), r.menu...)
	allDown := len(now.suffering(setup, Kill)) == len(setup.Nodes)
	all[0].Pointless = allDown
	for i := 1; i < len(all); i++ {
		option := &all[i]
		option.Allowed = now.allows(setup, option.Index)
		option.Pointless = allDown && r.effectOf(*option) == Pause || option.Targeted && option.Reach == 0
	}
	return r.appendOffers(r.appendUndos(all, now), offers)
}

func (r *Run) appendUndos(all []choice, now condition) []choice {
	for i, fault := range r.s.Setup.Faults {
		if fault.Undo == nil {
			continue
		}
		name := fault.Undo.F.Name()
		option := choice{Move: undo, Index: i, Group: name, Name: name, Heals: true, Allowed: now[i].Active, Share: 1}
		if twin := slices.IndexFunc(all, func(c choice) bool { return c.Group == name }); twin < 0 {
			all = append(all, option)
		} else if option.Allowed {
			all[twin] = option
		}
	}
	return all
}

func (r *Run) appendOffers(all []choice, offers []Offer) []choice {
	sizes := map[string]float64{}
	for _, offer := range offers {
		sizes[offer.F.Name()]++
	}
	for i, offer := range offers {
		group := offer.F.Name()
		option := choice{
			Move: takeOffer, Index: i, Group: group, Name: group, Heals: r.heals(group), Allowed: true, Share: 1 / sizes[group],
		}
		// Other values, such as a clock's offset, may never come again.
		if offer.Value.Kind == edn.KindKeyword {
			option.Name += " " + offer.Value.Text
		}
		all = append(all, option)
	}
	return all
}

// masked leaves the choices that are allowed and make sense.
func masked(all []choice) []choice {
	sensible := slices.DeleteFunc(slices.Clone(all), func(c choice) bool { return !c.Allowed || c.Pointless })
	if len(sensible) == 0 {
		return []choice{resting}
	}
	return sensible
}

// opFor turns a choice into an op, hitting the preferred nodes as far as its spec reaches.
func (r *Run) opFor(c choice, now condition, offers []Offer, preferred []int) proposal {
	r.s.Decisions++
	op := proposal{Decision: r.s.Decisions, At: r.s.Now, Offer: -1, HasValue: true}
	switch c.Move {
	case takeOffer:
		op.F, op.Value, op.Offer = offers[c.Index].F, offers[c.Index].Value, c.Index
	case undo:
		undo := r.s.Setup.Faults[c.Index].Undo
		op.F, op.Value = undo.F, undo.Value
	default:
		fault := &r.s.Setup.Faults[c.Index]
		op.F, op.HasValue = fault.F, c.Spec != noValue
		if op.HasValue {
			op.Value = r.s.Setup.target(fault, fault.Values[c.Spec], r.order(fault.Effect, now, preferred), r.random)
		}
	}
	return op
}
