package nemesis

const (
	// Healing counts urgency times in the prior, and outageUrgency times while the clients get nothing.
	urgency       = 4
	slowUrgency   = 0.8
	outageUrgency = 60
	// A kill does most of its work as the node comes back, and no other can happen until then.
	restartUrgency = 3
	// To the other nodes a pause looks like a partition, so it gets less than an even share.
	pauseShare = 0.4
	// A fault that stops a majority, by itself or with the active ones, costs an outage.
	majorityShare  = 0.2
	lastStrawShare = 0.3
	// Offers, such as a change of members, often need a working cluster.
	stalledOfferShare   = 0.4
	stalledHealingShare = 0.1
	// What an offer did, such as removing a member, often lets the cluster carry on, so a slow episode lets it stand.
	slowHealingShare = 0.3
)

// prior is uniform over the kinds of fault and of healing, with doing nothing at
// a tenth, except that each kind of healing counts urgency times.
func prior(options []choice, urgency float64) []float64 {
	const restShare = 0.1
	weights, total := make([]float64, len(options)), 0.0
	for i, option := range options {
		if weights[i] = option.Share; option.Heals {
			weights[i] *= urgency
		}
		if option.Move != rest {
			total += weights[i]
		}
	}
	if options[0].Move == rest && total > 0 {
		weights[0] = total * restShare / (1 - restShare) / urgency
	}
	return weights
}

// adaptivePrior keeps the cluster at work, since most bugs need progress to show
// and the checker needs ops: few faults at once, and out of an outage soon.
func (r *Run) adaptivePrior(options []choice) []float64 {
	if !r.uses(Pace) {
		return prior(options, 1)
	}
	healing := float64(urgency)
	if r.inOutage() {
		healing = outageUrgency
	} else if r.s.Episode.Slow {
		healing = slowUrgency
	}
	weights, impaired := prior(options, healing), len(r.s.Condition.impaired(&r.s.Setup))
	for i, option := range options {
		switch option.Move {
		case inject:
			weights[i] *= r.faultWeight(option, impaired)
		case takeOffer:
			weights[i] *= r.offerWeight(option)
		case undo:
			if r.effectOf(option) == Kill {
				weights[i] *= restartUrgency
			}
		}
	}
	return weights
}

func (r *Run) faultWeight(c choice, impaired int) float64 {
	weight := 1.0
	if r.effectOf(c) == Pause {
		weight = pauseShare
	}
	switch {
	case r.stopsMajority(c):
		return weight * majorityShare
	case c.Targeted && c.Aim != aimAgain && impaired > 0 && 2*(impaired+c.Reach) > len(r.s.Setup.Nodes):
		return weight * lastStrawShare
	}
	return weight
}

func (r *Run) offerWeight(c choice) float64 {
	weight := 1.0
	if c.Heals && r.s.Episode.Slow {
		weight = slowHealingShare
	}
	switch {
	case !r.inOutage():
		return weight
	case c.Heals:
		return weight * stalledHealingShare
	}
	return weight * stalledOfferShare
}

func (r *Run) stopsMajority(c choice) bool {
	return c.Targeted && r.effectOf(c) != Partition && 2*c.Reach > len(r.s.Setup.Nodes)
}
