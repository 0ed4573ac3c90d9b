package adaptive

import (
	"cmp"
	"math"
	"slices"

	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/signal"
	"qnemesis/learner"
)

// blow is a way to strike.
type blow struct {
	Choice fault.Choice `cbor:"choice"`
	// Elsewhere aims at the busiest node but the event's own.
	Elsewhere bool `cbor:"elsewhere"`
	// Number is its place among a spot's counts.
	Number int32          `cbor:"number"`
	Action learner.Action `cbor:"action"`
	// inPlace says that it kills the event's node where it stands.
	inPlace bool
}

// blows are each fault at its narrowest, on the event's node or another, and each kill at its widest.
func (p *planner) blows(then fault.Condition) (blows []blow) {
	choices := slices.DeleteFunc(fault.Sensible(p.steps.Choices(then, nil)), func(c fault.Choice) bool { return !c.Targeted })
	byReach := func(a, b fault.Choice) int { return cmp.Compare(meanReach(then, a), meanReach(then, b)) }
	for i, f := range then.Faults {
		add := func(c fault.Choice, at aim) {
			b := blow{Choice: c, Elsewhere: at == atBusiest, inPlace: f.Effect == protocol.Kill && at != atBusiest}
			weight := 1.0
			if b.Elsewhere || stopsCluster(then, c, at) {
				weight = params.wideWeight
			}
			b.Action = p.campaign.learned.action(fault.Choice{Group: "strike " + c.Group, Name: "strike " + c.Name}, at, weight)
			b.Number = p.campaign.atlas.Blows.Of(b.Action.ID)
			blows = append(blows, b)
		}
		own := slices.DeleteFunc(slices.Clone(choices), func(c fault.Choice) bool { return c.Index != i })
		if len(own) == 0 {
			continue
		}
		narrowest, widest := slices.MinFunc(own, byReach), slices.MaxFunc(own, byReach)
		if add(narrowest, anywhere); narrowest.Reach < len(then.Nodes) && len(then.Nodes) > 1 {
			add(narrowest, atBusiest)
		}
		if f.Effect == protocol.Kill && byReach(widest, narrowest) > 0 {
			add(widest, anywhere)
		}
	}
	return blows
}

func meanReach(now fault.Condition, c fault.Choice) float64 {
	if c.Reach == fault.AnySubset {
		return float64(len(now.Nodes)+1) / 2
	}
	return float64(c.Reach)
}

// owed is the blow that a spot is most owed. Its level is the tries over the worth, so the lowest is the most neglected.
type owed struct {
	spot  *spot
	blow  *blow
	level float64
}

// untried is a level that only a spot of great worth is under, and only until its first strike.
const untried = 1

// mostOwed returns an infinite level if no blow suits the spot.
func (p *planner) mostOwed(kinds *signal.Kinds, s *spot, blows []blow) owed {
	known, best := &p.campaign.atlas, owed{spot: s, level: math.Inf(1)}
	kills, others := params.lateWeight, 0.0
	occasion := known.kind(s.Key.occasion())
	worth := known.worth(s)
	switch source := signal.SourceOf(kinds.Name(s.Key.Kind)); {
	case source == "proc":
		// It only echoes a fault.
		return best
	case source == "file" && known.Files[known.kind(s.Key.Kind).File].isScratch():
		worth *= params.lateWeight
	case !known.isExact(kinds, s.Key.Kind):
	case source != "file":
		kills = params.functionWeight
	default:
		if kills = 1; s.Key.After == alone {
			worth = 1
		}
	}
	if s.Key.After == alone {
		others = params.otherWeight * occasion.Began / occasion.Count
	}
	for i := range blows {
		b, weight := &blows[i], others
		if b.inPlace {
			weight = max(kills, others)
		}
		// A try with any blow counts against them all, or the first events of a start-up would take every strike before its last had one.
		if level := (s.tried(b.Number) + s.Tries + 0.5) / (weight * float64(b.Action.Prior)); level < best.level {
			best.blow, best.level = b, level
		}
	}
	if best.blow != nil {
		best.level /= worth * math.Exp(p.campaign.learned.Learner.Value(s.Features, best.blow.Action))
	}
	return best
}

// rank returns what each spot is owed under a condition, and the lowest level of those seen lately. That is
// as if all were healed, or poor strikes would pass for the best whenever a fault that stands rules out a kill.
func (p *planner) rank(t turn, then fault.Condition) (all []owed, atHand float64) {
	known, kinds := &p.campaign.atlas, t.Kinds()
	allowed, every := p.blows(then), p.blows(then.Mended())
	all, atHand = make([]owed, 0, len(known.Spots)), math.Inf(1)
	for i := range known.Spots {
		s := &known.Spots[i]
		if s.Key.After != alone && !t.Setup().After {
			continue
		}
		own := p.mostOwed(kinds, s, allowed)
		if !math.IsInf(own.level, 1) {
			all = append(all, own)
		}
		if !known.isRecent(s) {
			continue
		}
		if len(allowed) != len(every) {
			own = p.mostOwed(kinds, s, every)
		}
		atHand = min(atHand, own.level)
	}
	return all, atHand
}
