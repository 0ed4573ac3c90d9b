package adaptive

import (
	"cmp"
	"slices"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// maxArmed bounds the size of a decision.
const maxArmed = 32

// armed is a trigger, and the strike that it will bring.
type armed struct {
	Trigger protocol.Trigger `cbor:"trigger"`
	Spot    spotKey          `cbor:"spot"`
	Blow    blow             `cbor:"blow"`
}

func (p *planner) triggers() (triggers []protocol.Trigger) {
	for _, a := range p.s.Armed {
		triggers = append(triggers, a.Trigger)
	}
	return triggers
}

func (p *planner) canStrike(v strategy.View) bool {
	return p.uses(protocol.Triggers) && v.Setup().Triggers
}

// toArm returns the spots whose turn it is, the most neglected first. What has just been seen can be struck at
// any time, so it gives way to a long fault, which only a spot with far fewer strikes disturbs.
func (p *planner) toArm(t turn, then fault.Condition) []owed {
	all, atHand := p.rank(t, then)
	undisturbed := slices.ContainsFunc(p.s.Holds, hold.isLong) || !then.Healed() && p.steps.Random.Float64() < p.s.Quiet
	longIsDue, ahead := !isShort(p.campaign.scales.due(t.Setup())), p.campaign.scales.strikesAreAhead()
	all = slices.DeleteFunc(all, func(o owed) bool {
		switch going := p.s.Journey; {
		case going != nil:
			return !going.isFor(o)
		case undisturbed, longIsDue && p.campaign.atlas.isRecent(o.spot):
			return o.level > atHand/params.slack
		case longIsDue, ahead:
			return o.level > max(untried, atHand/params.slack)
		}
		return o.level > max(untried, atHand*params.slack)
	})
	slices.SortStableFunc(all, func(a, b owed) int { return cmp.Compare(a.level, b.level) })
	return all
}

// arm sets triggers beside the step's own op, since a rare event usually follows one.
func (p *planner) arm(t turn, op *fault.Proposal) {
	if !p.canStrike(t) || op != nil && p.s.SlowOffers[op.F.Name()] {
		return
	}
	then := t.Faults().Condition().After(op)
	mayPause := slices.ContainsFunc(fault.Sensible(p.steps.Choices(then, nil)), func(c fault.Choice) bool {
		return c.Targeted && effectOf(then, c) == protocol.Pause && (c.Reach == 1 || c.Reach == fault.AnySubset)
	})
	wide := p.drawWide(then)
	for _, due := range p.toArm(t, then) {
		if wide != nil && due.blow.inPlace && p.campaign.atlas.isRecent(due.spot) {
			due.blow = wide
		}
		key := due.spot.Key
		// A node keeps one trigger for a kind.
		if len(p.s.Armed) == maxArmed || slices.ContainsFunc(p.s.Armed, func(a armed) bool { return a.Spot.Kind == key.Kind }) {
			continue
		}
		trigger := protocol.Trigger{
			ID: t.LastTrigger() + 1 + int64(len(p.s.Armed)), Kind: t.Kinds().Name(key.Kind), Nodes: then.Nodes,
			// A freeze is a pause in all but name, so the test must allow one unless the strike itself stops the node.
			Freeze: mayPause || !due.blow.Elsewhere && effectOf(then, due.blow.Choice) != protocol.Partition,
		}
		if key.After != alone {
			trigger.After, trigger.Within = t.Kinds().Name(key.After), 2*due.spot.Gap+params.lull
		}
		p.s.Armed = append(p.s.Armed, armed{trigger, key, *due.blow})
	}
}

// drawWide now and then returns a blow at the whole cluster, for the step's kills to use. It tests the
// event's node as well as a narrow one does, and strikes leave the learner little time for such faults.
func (p *planner) drawWide(then fault.Condition) *blow {
	wide := slices.DeleteFunc(p.blows(then), func(b blow) bool { return !b.inPlace || b.Choice.Reach < len(then.Nodes) })
	if len(wide) == 0 || p.steps.Random.Float64() >= params.wideWeight {
		return nil
	}
	return &wide[p.steps.Random.IntN(len(wide))]
}

// noteMisses counts a try for a spot that came and wasn't struck, so that one which can't be doesn't hold up the rest.
func (p *planner) noteMisses(v strategy.View) {
	for _, a := range p.s.Armed {
		if s := p.campaign.atlas.find(a.Spot); s != nil && v.Pending() == nil && slices.Contains(p.s.Seen.Spots, a.Spot) {
			s.Tries++
		}
	}
}
