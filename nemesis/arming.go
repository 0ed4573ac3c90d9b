package nemesis

import (
	"math"
	"slices"
	"strings"

	"qnemesis/timeline"
)

const (
	// A kind that occurs once a step is armed in armRate of them, and rarer ones more often, up to rareArmRate.
	armRate     = 0.03
	rareArmRate = 0.3
	rarityPower = 0.7
	// Even a kind that has never been struck is sometimes left to run its course.
	maxArmRate = 0.8
	peerShare  = 0.2
	// A kill is the one strike that loses what was half done, so it gets more than an even share.
	killStrikes = 3
	// A strike that stops a majority costs an outage, so it gets less.
	majorityStrikes = 0.2
)

// strikeBook counts the strikes that each kind of event has had.
type strikeBook map[strikeKey]int

// strikeKey is a kind of event with a fault, at some level of detail.
type strikeKey struct {
	Kind           timeline.Kind
	Fault, Context string
}

// keys are the strike by its kind of fault, by its spec, and by the faults that were active.
func (a *armed) keys() (fault, spec, context strikeKey) {
	return strikeKey{a.Kind, a.Choice.Group, ""}, strikeKey{a.Kind, a.Choice.Name, ""}, strikeKey{a.Kind, a.Choice.Group, a.Context}
}

func (c *campaignState) noteStrike(a *armed) {
	c.Strikes++
	fault, spec, context := a.keys()
	for _, key := range [...]strikeKey{{Kind: a.Kind}, fault, spec, context} {
		c.Tried[key]++
	}
}

// armChance favours kinds that are rare and have had few strikes, unless they look like noise.
func (c *campaignState) armChance(kind timeline.Kind) float64 {
	if kind == timeline.Overflow {
		return 0
	}
	chance := min(rareArmRate, armRate/math.Pow(c.Rarity.perStep(kind), rarityPower))
	neglect := (1 + float64(c.Strikes)/float64(c.NodeKinds.Len()+1)) / float64(1+c.Tried[strikeKey{Kind: kind}])
	return min(maxArmRate, chance*neglect*neglect) * c.Rarity.of(kind).Relevance
}

// arm sets triggers beside the step's own op, since a rare event usually follows that op.
func (r *Run) arm() {
	if !r.uses(Triggers) || !r.s.Setup.Triggers || r.s.Step.Timing.Patient {
		return
	}
	campaign, state := &r.campaign.s, &r.s.Triggers
	var kinds []timeline.Kind
	for kind := range campaign.NodeKinds.All() {
		if r.random.Float64() < campaign.armChance(kind) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) == 0 {
		return
	}
	then := r.afterStep()
	strikes := slices.DeleteFunc(masked(r.choices(then, nil)), func(c choice) bool { return !c.Targeted })
	if len(strikes) == 0 {
		return
	}
	mayPause := slices.ContainsFunc(strikes, func(c choice) bool {
		return r.effectOf(c) == Pause && (c.Reach == 1 || c.Reach == anySubset)
	})
	context := "(" + strings.Join(then.describe(&r.s.Setup), ",") + ")"
	for _, kind := range kinds {
		a := r.leastTried(armed{Kind: kind, Context: context}, strikes)
		a.AtPeer = campaign.MessageKinds.Has(kind) && r.selective(a.Choice) && r.random.Float64() < peerShare
		state.LastID++
		a.Trigger = Trigger{
			ID: state.LastID, Kind: campaign.Kinds.Name(kind), Nodes: r.s.Setup.Nodes,
			// A freeze is a pause in all but name, so the test must allow one unless the strike itself stops the node.
			Freeze: mayPause || !a.AtPeer && r.effectOf(a.Choice) != Partition,
		}
		state.Armed = append(state.Armed, a)
	}
}

func (r *Run) effectOf(c choice) Effect { return r.s.Setup.Faults[c.Index].Effect }

func (r *Run) leastTried(a armed, strikes []choice) armed {
	best, fewest := a, math.Inf(1)
	for _, a.Choice = range strikes {
		tried := r.campaign.s.Tried
		fault, spec, context := a.keys()
		tries := float64(tried[spec] + 1)
		if r.stopsMajority(a.Choice) {
			tries /= majorityStrikes
		}
		tries += float64(tried[fault] + tried[context] + 2)
		if r.effectOf(a.Choice) == Kill {
			tries /= killStrikes
		}
		tries += r.random.Float64()
		if tries < fewest {
			best, fewest = a, tries
		}
	}
	return best
}
