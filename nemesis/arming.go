package nemesis

import (
	"math"
	"slices"
	"strings"
	"time"

	"qnemesis/timeline"
)

const (
	// A kind that occurs once a step is armed in armRate of them, and rarer ones more often, up to rareArmRate.
	armRate     = 0.03
	rareArmRate = 0.3
	rarityPower = 0.7
	// Even a kind that has never been struck is sometimes left to run its course.
	maxArmRate = 0.8
	// The chance is scaled by what a strike can do: stop a node in the middle of its work, stop it at
	// a message (of which each exchange gives several kinds), or come when the moment has passed.
	exactArming   = 1.7
	messageArming = 0.7
	lateArming    = 0.5
	// Strikes cut steps short, so a slow episode or an outage has fewer, and they are at most maxStrikeShare of the faults.
	cautiousArming = 0.5
	maxStrikeShare = 0.45
	// slowOp is the longest that a strike may expect to wait for the nemesis to be free.
	slowOp    = time.Second
	peerShare = 0.2

	// A kill is the one strike that loses what was half done, so it gets more than an even share, if it is in time.
	exactKills   = 9
	messageKills = 3
	// A strike at the one node leaves the rest at work.
	singleStrikes = 3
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

func (c *campaignState) noteStrike(a *armed, firing Firing) {
	c.Strikes++
	if a.Trigger.Freeze {
		c.LateSources[sourceOf(firing.Kind)] = !firing.Frozen
	}
	fault, spec, context := a.keys()
	for _, key := range [...]strikeKey{{Kind: a.Kind}, fault, spec, context} {
		c.Tried[key]++
	}
}

// sourceOf is the part of a kind's name before a colon, such as "log".
func sourceOf(kind string) string {
	if source, _, found := strings.Cut(kind, ":"); found {
		return source
	}
	return ""
}

// worth returns how much to arm a kind, and how much to prefer kills at it.
func (c *campaignState) worth(kind timeline.Kind) (arming, kills float64) {
	switch {
	case c.LateSources[sourceOf(c.Kinds.Name(kind))]:
		return lateArming, 1
	case c.MessageKinds.Has(kind):
		return messageArming, messageKills
	}
	return exactArming, exactKills
}

// armChance favours kinds that are rare and have had few strikes, unless they look like noise.
func (c *campaignState) armChance(kind timeline.Kind) float64 {
	if kind == timeline.Overflow {
		return 0
	}
	chance := min(rareArmRate, armRate/math.Pow(c.Rarity.perStep(kind), rarityPower))
	neglect := (1 + float64(c.Strikes)/float64(c.NodeKinds.Len()+1)) / float64(1+c.Tried[strikeKey{Kind: kind}])
	arming, _ := c.worth(kind)
	return min(maxArmRate, chance*neglect*neglect) * arming * c.Rarity.prominence(kind) * c.Rarity.of(kind).Relevance
}

func (r *Run) noteDuration(op nemesisOp) {
	if op.Completed-op.Invoked <= slowOp {
		delete(r.s.SlowOffers, op.F)
	} else if r.s.Step.Op.Offer >= 0 && len(r.s.SlowOffers) < maxFaults {
		r.s.SlowOffers[op.F] = true
	}
}

// eagerness scales the chances of all the step's triggers.
func (r *Run) eagerness() float64 {
	const headStart = 6
	step := &r.s.Step
	switch {
	case !r.uses(Triggers) || !r.s.Setup.Triggers || step.Timing.Patient || r.s.SlowOffers[step.Op.F.Name()]:
		return 0
	case float64(r.s.Strikes) > maxStrikeShare*float64(r.s.Faults+headStart):
		return 0
	case r.inOutage() && r.random.Float64() >= cautiousArming:
		return 0
	case r.s.Episode.Slow:
		return cautiousArming
	}
	return 1
}

// arm sets triggers beside the step's own op, since a rare event usually follows that op.
func (r *Run) arm() {
	eagerness := r.eagerness()
	if eagerness == 0 {
		return
	}
	campaign, state := &r.campaign.s, &r.s.Triggers
	var kinds []timeline.Kind
	for kind := range campaign.NodeKinds.All() {
		if r.random.Float64() < min(maxArmRate, eagerness*campaign.armChance(kind)) {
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
	_, kills := r.campaign.s.worth(a.Kind)
	for _, a.Choice = range strikes {
		tried := r.campaign.s.Tried
		fault, spec, context := a.keys()
		tries := float64(tried[spec] + 1)
		if r.stopsMajority(a.Choice) {
			tries /= majorityShare
		} else if a.Choice.Reach == 1 {
			tries /= singleStrikes
		}
		tries += float64(tried[fault] + tried[context] + 2)
		switch r.effectOf(a.Choice) {
		case Kill:
			tries /= kills
		case Pause:
			tries /= pauseShare
		}
		tries += r.random.Float64()
		if tries < fewest {
			best, fewest = a, tries
		}
	}
	return best
}
