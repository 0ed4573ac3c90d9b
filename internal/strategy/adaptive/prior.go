package adaptive

import (
	"qnemesis/internal/fault"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// prior keeps the cluster at work: few faults at once, and out of an outage soon.
func (p *planner) prior(v strategy.View, options []fault.Choice, at []aim) []float64 {
	if !p.uses(protocol.Pace) {
		return fault.Prior(options, 1, params.restShare)
	}
	urgency, outage := params.urgency, p.inOutage(v)
	if outage {
		urgency = params.outageUrgency
	} else if p.slow() {
		urgency = params.slowUrgency
	}
	now := v.Faults().Condition()
	weights, impaired := fault.Prior(options, urgency, params.restShare), len(now.Impaired())
	for i, option := range options {
		switch option.Move {
		case fault.Inject:
			weights[i] *= faultWeight(now.Catalogue, option, at[i], impaired)
		case fault.TakeOffer:
			weights[i] *= p.offerWeight(option, outage)
		case fault.Undo:
			if now.Faults[option.Index].Effect == protocol.Kill {
				weights[i] *= params.restartUrgency
			}
		}
	}
	return weights
}

func faultWeight(test *fault.Catalogue, c fault.Choice, at aim, impaired int) float64 {
	weight := 1.0
	if test.Faults[c.Index].Effect == protocol.Pause {
		weight = params.pauseWeight
	}
	switch {
	case stopsMajority(test, c):
		return weight * params.majorityWeight
	case c.Targeted && at != atLastVictims && impaired > 0 && 2*(impaired+c.Reach) > len(test.Nodes):
		return weight * params.lastStrawWeight
	}
	return weight
}

func (p *planner) offerWeight(c fault.Choice, outage bool) float64 {
	weight := 1.0
	if c.Heals && p.slow() {
		weight = params.slowHealingWeight
	}
	switch {
	case !outage:
		return weight
	case c.Heals:
		return weight * params.stalledHealingWeight
	}
	return weight * params.stalledOfferWeight
}

func stopsMajority(test *fault.Catalogue, c fault.Choice) bool {
	return c.Targeted && test.Faults[c.Index].Effect != protocol.Partition && 2*c.Reach > len(test.Nodes)
}
