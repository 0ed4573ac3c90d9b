package fault

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

// NotOffered is the Offer of a proposal from the catalogue.
const NotOffered = -1

// Proposal is an op that has been decided on.
type Proposal struct {
	// Decision numbers it. The engine fills in a 0.
	Decision int64     `cbor:"decision"`
	F        edn.Value `cbor:"f"`
	Value    edn.Value `cbor:"value"`
	// HasValue is false when the test is to fill the value in.
	HasValue bool `cbor:"has-value"`
	// Offer is the op's position among the offers.
	Offer int           `cbor:"offer"`
	At    time.Duration `cbor:"at"`
}

// Aim says which nodes a fault should hit, as far as its spec reaches. The rest is left to chance.
type Aim struct {
	// Preferred come first, the best at the front.
	Preferred []int
	// SparesDead puts the nodes that are down last for a pause, which would be wasted on them.
	SparesDead bool
}

// Propose turns a choice into an op. It is nil for resting, and for a choice that isn't allowed.
func (c Condition) Propose(choice Choice, offers []protocol.Offer, aim Aim, random *rand.Rand) *Proposal {
	op := &Proposal{Offer: NotOffered, HasValue: true}
	switch {
	case choice.Move == Rest || !choice.Allowed:
		return nil
	case choice.Move == TakeOffer:
		op.F, op.Value, op.Offer = offers[choice.Index].F, offers[choice.Index].Value, choice.Index
	case choice.Move == Undo:
		undo := c.Faults[choice.Index].Undo
		op.F, op.Value = undo.F, undo.Value
	default:
		fault := &c.Faults[choice.Index]
		if op.F, op.HasValue = fault.F, choice.Spec != noValue; op.HasValue {
			op.Value = c.target(fault, fault.Values[choice.Spec], c.order(fault.Effect, aim, random), random)
		}
	}
	return op
}

func (c Condition) order(effect protocol.Effect, aim Aim, random *rand.Rand) []int {
	var wasted []int
	if effect == protocol.Pause && aim.SparesDead {
		wasted = c.Suffering(protocol.Kill)
	}
	order := random.Perm(len(c.Nodes))
	rank := func(node int) int {
		switch place := slices.Index(aim.Preferred, node); {
		case slices.Contains(wasted, node):
			return len(order) + 1
		case place >= 0:
			return place
		}
		return len(order)
	}
	slices.SortStableFunc(order, func(a, b int) int { return rank(a) - rank(b) })
	return order
}

// Check says why the test's own generator could not produce a proposal now, if it couldn't.
func (c Condition) Check(p *Proposal, offers []protocol.Offer) error {
	f := p.F.Name()
	switch i := c.Position(f); {
	case p.Offer != NotOffered:
		if p.Offer < 0 || p.Offer >= len(offers) || offers[p.Offer].F.Name() != f || offers[p.Offer].Value.Name() != p.Value.Name() {
			return errors.New("it is not on offer")
		}
	case i < 0:
		if undo := c.Undo(f); undo == nil {
			return errors.New("the test has no such op")
		}
	case !c.Allows(&c.Faults[i], p.Value):
		return fmt.Errorf("its values are %v", c.Faults[i].Values)
	// Jepsen's generators go on to the next fault even if the undo threw. Faults that share an undo, as
	// kills and power losses do, may have a generator each.
	case c.standing[i].Active && !c.standing[i].UndoFailed:
		return fmt.Errorf("%v has to come first", c.Faults[i].Undo.F)
	}
	return nil
}

// Stops returns Kill or Pause if that is what a proposal does to a node.
func (c *Catalogue) Stops(p *Proposal, node string) protocol.Effect {
	effect := c.Effect(p.F.Name())
	if effect != protocol.Partition && slices.Contains(c.Victims(effect, p.Value), slices.Index(c.Nodes, node)) {
		return effect
	}
	return ""
}
