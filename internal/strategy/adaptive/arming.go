package adaptive

import (
	"math"
	"slices"
	"strings"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/internal/strategy"
	"qnemesis/timeline"
)

// armed is a trigger, and the strike that it will bring.
type armed struct {
	Trigger protocol.Trigger `cbor:"trigger"`
	Kind    timeline.Kind    `cbor:"kind"`
	Choice  fault.Choice     `cbor:"choice"`
	// Context is the faults that will be active.
	Context string `cbor:"context"`
	// AtPeer aims the strike at the other end of the message.
	AtPeer bool `cbor:"at-peer"`
}

func (p *planner) triggers() (triggers []protocol.Trigger) {
	for _, a := range p.s.Armed {
		triggers = append(triggers, a.Trigger)
	}
	return triggers
}

// worth returns how much to arm a kind, and how much to prefer kills at it.
func (c *campaign) worth(kinds *signal.Kinds, kind timeline.Kind) (arming, kills float64) {
	switch {
	case c.strikes.LateSources[signal.SourceOf(kinds.Name(kind))]:
		return params.lateArming, 1
	case kinds.IsMessage(kind):
		return params.messageArming, params.messageKills
	}
	return params.exactArming, params.exactKills
}

// armChance favours kinds that are rare and have had few strikes, unless they look like noise.
func (c *campaign) armChance(kinds *signal.Kinds, kind timeline.Kind) float64 {
	if kind == timeline.Overflow {
		return 0
	}
	chance := min(params.rareArmChance, params.armChance/math.Pow(c.rarity.PerStep(kind), params.rarityPower))
	neglect := (1 + float64(c.strikes.Total)/float64(kinds.CountOfNodes()+1)) / float64(1+c.strikes.Tried[strikeKey{Kind: kind}])
	arming, _ := c.worth(kinds, kind)
	return min(params.maxArmChance, chance*neglect*neglect) * arming * c.rarity.Prominence(kind) * c.rarity.Relevance(kind)
}

// eagerness scales the chances of all the triggers beside an op.
func (p *planner) eagerness(v strategy.View, op *fault.Proposal) float64 {
	switch {
	case !p.uses(protocol.Triggers) || !v.Setup().Triggers || op != nil && p.s.SlowOffers[op.F.Name()]:
		return 0
	case float64(p.s.Strikes) > params.maxStrikeShare*float64(v.Faults().Counts().Landed+params.headStart):
		return 0
	case p.inOutage(v) && p.steps.Random.Float64() >= params.cautiousArming:
		return 0
	case p.slow():
		return params.cautiousArming
	}
	return 1
}

func (p *planner) kindsToArm(v strategy.View, op *fault.Proposal) (chosen []timeline.Kind) {
	eagerness, kinds := p.eagerness(v, op), v.Kinds()
	if eagerness == 0 {
		return nil
	}
	for kind := range kinds.OfNodes() {
		if p.steps.Random.Float64() < min(params.maxArmChance, eagerness*p.campaign.armChance(kinds, kind)) {
			chosen = append(chosen, kind)
		}
	}
	return chosen
}

// arm sets triggers beside the step's own op, since a rare event usually follows that op.
func (p *planner) arm(v strategy.View, op *fault.Proposal, then fault.Condition) {
	chosen := p.kindsToArm(v, op)
	if len(chosen) == 0 {
		return
	}
	strikes := slices.DeleteFunc(fault.Sensible(p.steps.Choices(then, nil)), func(c fault.Choice) bool { return !c.Targeted })
	if len(strikes) == 0 {
		return
	}
	mayPause := slices.ContainsFunc(strikes, func(c fault.Choice) bool {
		return then.Faults[c.Index].Effect == protocol.Pause && (c.Reach == 1 || c.Reach == fault.AnySubset)
	})
	context := "(" + strings.Join(then.Describe(), ",") + ")"
	for i, kind := range chosen {
		a := p.leastTried(v, armed{Kind: kind, Context: context}, strikes)
		a.AtPeer = v.Kinds().IsMessage(kind) && selective(v, a.Choice) && p.steps.Random.Float64() < params.peerShare
		a.Trigger = protocol.Trigger{
			ID: v.LastTrigger() + 1 + int64(i), Kind: v.Kinds().Name(kind), Nodes: then.Nodes,
			// A freeze is a pause in all but name, so the test must allow one unless the strike itself stops the node.
			Freeze: mayPause || !a.AtPeer && then.Faults[a.Choice.Index].Effect != protocol.Partition,
		}
		p.s.Armed = append(p.s.Armed, a)
	}
}

func (p *planner) leastTried(v strategy.View, a armed, strikes []fault.Choice) armed {
	test, tried := v.Faults().Condition().Catalogue, p.campaign.strikes.Tried
	_, kills := p.campaign.worth(v.Kinds(), a.Kind)
	best, fewest := a, math.Inf(1)
	for _, a.Choice = range strikes {
		group, spec, context := a.keys()
		tries := float64(tried[spec] + 1)
		if stopsMajority(test, a.Choice) {
			tries /= params.majorityWeight
		} else if a.Choice.Reach == 1 {
			tries /= params.singleStrikes
		}
		tries += float64(tried[group] + tried[context] + 2)
		switch test.Faults[a.Choice.Index].Effect {
		case protocol.Kill:
			tries /= kills
		case protocol.Pause:
			tries /= params.pauseWeight
		}
		if tries += p.steps.Random.Float64(); tries < fewest {
			best, fewest = a, tries
		}
	}
	return best
}
