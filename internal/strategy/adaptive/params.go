package adaptive

import (
	"time"

	"qnemesis/internal/signal"
	"qnemesis/internal/strategy/episode"
)

// parameters are the strategy's tuned numbers. A share or a chance is from 0 to 1, a weight
// multiplies one, and a length is in beats unless it is a Duration. The learner's own are in learner.Linear.
type parameters struct {
	// episode is long enough for a node to fall far behind, and for what follows from that.
	episode episode.Params

	// The beat is the time within which four recoveries in five are over. It starts at firstBeat.
	firstBeat, minBeat, maxBeat time.Duration
	// A slower recovery raises it by one part in beatRise, and a quicker one lowers it by one in beatFall.
	beatRise, beatFall time.Duration
	// burstShare of the steps are over almost at once, so that faults also come in quick succession.
	burstShare float64
	// patientShare of the faults on a working cluster are left alone long enough for it to fail over
	// and carry on: they wait patientAwait for a client to succeed, and then stay for about patientStay.
	patientShare, patientAwait, patientStay float64
	// The other steps wait about await, and then stay for stayShare of shortestStay to one beat.
	await, stayShare, shortestStay float64
	// A healed cluster is given longer to recover, and so is any in a slow episode. One without a majority is given little.
	healedAwait, slowAwait, stoppedAwait float64
	// A success within one part in graceParts of a beat after a fault was all but done when it landed.
	graceParts time.Duration
	// The clients are starving while under starvingShare of their ops succeed, over about clientMemory.
	starvingShare float64
	clientMemory  time.Duration

	// restShare of the prior goes to doing nothing.
	restShare float64
	// Healing has the weight urgency, since most bugs need progress to show, and the checker needs ops.
	urgency, slowUrgency, outageUrgency float64
	// A kill does most of its work as the node comes back, and no other can happen until then.
	restartUrgency float64
	// To the other nodes a pause looks like a partition, so it has less weight.
	pauseWeight float64
	// A fault that stops a majority, by itself or with the active ones, costs an outage.
	majorityWeight, lastStrawWeight float64
	// Offers, such as a change of members, often need a working cluster.
	stalledOfferWeight, stalledHealingWeight float64
	// What an offer did, such as removing a member, often lets the cluster carry on, so a slow episode lets it stand.
	slowHealingWeight float64
	// aimWeights divide a fault's prior among its aims.
	aimWeights [aims]float64
	// activityDecay is how many times over a node's activity fades by e in a beat, so that a new leader soon stands out.
	activityDecay float64

	// Kinds that occur in under featureShare of the steps are part of the state.
	featureShare float64
	// maxHealingOffers is how many offers that heal are told apart in the state.
	maxHealingOffers int
	// The order of everyday events is noise, so only kinds that occur in under rareShare of the steps make pairs.
	rareShare float64
	// trailLength is how many of a node's latest rare kinds are paired with its next.
	trailLength int
	// Kinds whose relevance is under minRelevance are noise.
	noise        signal.Noise
	minRelevance float64
	// A node's kinds that occur in under crowdShare of the steps make a crowd if a step has more than smallCrowd of them.
	crowdShare, smallCrowd float64

	// A kind that occurs once a step has the chance armChance of being armed, and rarer ones more, up to rareArmChance.
	armChance, rareArmChance, rarityPower float64
	// Even a kind that has never been struck is sometimes left to run its course.
	maxArmChance float64
	// The chance is weighted by what a strike can do: stop a node in the middle of its work, stop it at
	// a message (of which each exchange gives several kinds), or come when the moment has passed.
	exactArming, messageArming, lateArming float64
	// Strikes cut steps short, so a slow episode or an outage has fewer. They are at most
	// maxStrikeShare of the faults, of which a run is credited with headStart.
	cautiousArming, maxStrikeShare float64
	headStart                      int64
	// slowOp is the longest that a strike may expect to wait for the nemesis to be free.
	slowOp time.Duration
	// peerShare of the strikes at a message hit its other end.
	peerShare float64
	// A kill is the one strike that loses what was half done, so it has more weight, if it is in time.
	exactKills, messageKills float64
	// A strike at the one node leaves the rest at work.
	singleStrikes float64
}

var params = parameters{
	episode: episode.Params{Steps: 300},

	firstBeat: 1500 * time.Millisecond, minBeat: 500 * time.Millisecond, maxBeat: 15 * time.Second,
	beatRise: 10, beatFall: 40,
	burstShare:   0.2,
	patientShare: 0.15, patientAwait: 2, patientStay: 1,
	await: 0.7, stayShare: 0.6, shortestStay: 0.1,
	healedAwait: 1.2, slowAwait: 1.6, stoppedAwait: 0.2,
	graceParts:    10,
	starvingShare: 0.25, clientMemory: 30 * time.Second,

	restShare: 0.1,
	urgency:   4, slowUrgency: 0.8, outageUrgency: 60,
	restartUrgency: 3,
	pauseWeight:    0.4,
	majorityWeight: 0.2, lastStrawWeight: 0.3,
	stalledOfferWeight: 0.4, stalledHealingWeight: 0.1,
	slowHealingWeight: 0.3,
	aimWeights:        [aims]float64{anywhere: 1, atBusiest: 2, atLastVictims: 1},
	activityDecay:     2,

	featureShare:     0.3,
	maxHealingOffers: 3,
	rareShare:        0.15,
	trailLength:      3,
	noise:            signal.Noise{ClearDivergence: 0.15, Doubt: 0.5, Floor: 0.02},
	minRelevance:     0.3,
	crowdShare:       0.4, smallCrowd: 6,

	armChance: 0.03, rareArmChance: 0.3, rarityPower: 0.7,
	maxArmChance: 0.8,
	exactArming:  1.7, messageArming: 0.7, lateArming: 0.5,
	cautiousArming: 0.5, maxStrikeShare: 0.45, headStart: 6,
	slowOp:     time.Second,
	peerShare:  0.2,
	exactKills: 9, messageKills: 3,
	singleStrikes: 3,
}
