package adaptive

import (
	"time"

	"qnemesis/internal/strategy/episode"
)

// parameters are the strategy's tuned numbers. A share or a chance is from 0 to 1,
// and a weight multiplies one. The learner's own are in learner.Linear.
type parameters struct {
	episode episode.Params

	// The scales of a fault's length begin at shortest, and each is scaleRatio times the last.
	shortest   time.Duration
	scaleRatio float64
	// Each scale has floorShare of the time, whatever it has brought out.
	floorShare float64
	// memory is how long a scale's yield, and a spot's strikes, take to fade.
	memory time.Duration
	// aloneShare of the rounds have one fault. In the others, alikeShare of the company is of the round's own scale.
	aloneShare, alikeShare float64
	// timer is about how long a system takes to notice a silence. A shorter partition does little, and a longer outage adds little.
	timer time.Duration
	// await is how long a healed cluster is given to serve a client, but in burstShare of the steps.
	await      time.Duration
	burstShare float64

	// These weigh a choice against a kind of fault. Offers seldom cost an outage, and many matter only beside another fault.
	// A return has returnWeight more for each untried spot that it can expect in a second.
	restWeight, healWeight, offerWeight, returnWeight float64
	// lastVictimsWeight is that of hitting the same nodes again, against the busiest and against the others.
	lastVictimsWeight float64

	// A kind is uncommon if a node has under commonRate of them a second.
	commonRate float64
	// An occasion ends after a lull with no uncommon event, or at one that is rarerBy times as rare.
	lull    time.Duration
	rarerBy float64
	// crowd is how many kinds an occasion can have before each is worth less.
	crowd float64

	// A kill has the weight 1 at a file operation, since that is what a restart finds. It has less
	// at a function, and less again where it comes late. Other strikes are for the event that begins an occasion.
	functionWeight, lateWeight, otherWeight float64
	// pairWeight is that of an event after another, against the event by itself.
	pairWeight float64
	// wideWeight is that of hitting the whole cluster, or another node than the event's.
	wideWeight float64
	// An event is at hand if it comes about once in atHand, or more often.
	atHand time.Duration
	// strikeShare of the short scales' time goes to the rounds that a strike leads, and more while any spot is untried.
	strikeShare float64
	// A spot is armed if it has had up to slack times the strikes of the most neglected one at hand.
	slack float64

	// longestRoute bounds the time that a return to an event may take.
	longestRoute time.Duration
}

var params = parameters{
	episode: episode.Params{Steps: 60},

	shortest: 100 * time.Millisecond, scaleRatio: 4,
	floorShare: 0.1, memory: 5 * time.Minute,
	aloneShare: 0.2, alikeShare: 0.6,
	timer: 1500 * time.Millisecond,
	await: 8 * time.Second, burstShare: 0.25,

	restWeight: 0.2, healWeight: 4, offerWeight: 2, returnWeight: 2,
	lastVictimsWeight: 0.5,

	commonRate: 0.5,
	lull:       100 * time.Millisecond, rarerBy: 3, crowd: 6,

	functionWeight: 0.15, lateWeight: 0.1, otherWeight: 0.3,
	pairWeight: 0.4, wideWeight: 0.3,
	strikeShare: 0.6, atHand: 10 * time.Second, slack: 1.5,

	longestRoute: 30 * time.Second,
}
