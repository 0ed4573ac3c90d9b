package learner

import (
	"math"
	"math/rand/v2"

	"qnemesis/internal/gobbed"
)

const (
	// With replay, a faster rate than this learns the noise of single steps.
	alpha       = 0.03
	gamma       = 0.7
	temperature = 0.25
	// exploration is the share of choices that follow the prior alone, so no action vanishes.
	exploration = 0.05
	// groupExploration is the share that follow it as far as the group, so that a few bad tries don't write a whole group off.
	groupExploration = 0.2
	// baselineRate is how many times faster a state's own value is learned than an action's.
	baselineRate = 4
	replays      = 16
	memory       = 2048
	rewardClip   = 5
	// rewardDecay sets how quickly the reward's mean and spread follow it down.
	rewardDecay = 0.002
)

// Action is something that can be chosen. Actions of one group share what is
// learned about it; groups and IDs are numbered in the same series.
type Action struct {
	Group, ID int32
	// Prior is its weight before anything is learned.
	Prior float32
}

// Situation is a state, as the features that hold in it, with its legal actions. Those of a group stand together.
type Situation struct {
	Features []int32
	Actions  []Action
}

// Transition is one step's experience.
type Transition struct {
	Features []int32
	Action   Action
	// Marks are the things that the step saw. The rarer they are, the greater its reward.
	Marks []int32
	Next  Situation
	// Cost, if it is set, divides their rarity: it is how long the step took, in any unit.
	Cost float32
	// Relative has what all actions earn in a state learned apart, and left out of their values.
	// Otherwise, as rewards dwindle, an action that is never scored comes to look the best.
	Relative bool
}

// Linear is Q-learning with a linear value over features, rewarded for rarity.
// It backs up the expected value under its own policy, and replays past steps
// with their rewards recomputed, since what was rare once soon isn't.
// The zero value is ready to use.
type Linear struct{ s linearState }

type linearState struct {
	// Weights is indexed by group or ID, then by feature.
	Weights        [][]float32
	Seen           []int32
	Rarity         []float32
	Past           []Transition
	Steps          int
	Mean, Variance float64
	Rewards        int
	// Baseline is indexed by feature.
	Baseline []float32
}

// Value returns Q(features, action), in standard deviations of the reward.
func (l *Linear) Value(features []int32, action Action) float64 {
	return l.sum(features, action.Group) + l.sum(features, action.ID)
}

func (l *Linear) sum(features []int32, row int32) float64 {
	if int(row) >= len(l.s.Weights) {
		return 0
	}
	return sumOf(l.s.Weights[row], features)
}

func sumOf(weights []float32, features []int32) float64 {
	total := float32(0)
	for _, feature := range features {
		if int(feature) < len(weights) {
			total += weights[feature]
		}
	}
	return float64(total)
}

// Policy returns each action's chance of being chosen, and its value.
func (l *Linear) Policy(now Situation) (chances, values []float64) {
	values = make([]float64, len(now.Actions))
	group, groupValue := int32(-1), 0.0
	for i, action := range now.Actions {
		if action.Group != group {
			group, groupValue = action.Group, l.sum(now.Features, action.Group)
		}
		values[i] = groupValue + l.sum(now.Features, action.ID)
	}
	return chancesOf(now.Actions, softmax(values, temperature)), values
}

// chancesOf turns the actions' weights into chances, in place.
func chancesOf(actions []Action, weights []float64) []float64 {
	var total, priors float64
	for i, action := range actions {
		// The floor keeps a group's weights from all rounding to zero.
		weights[i] = max(weights[i], 1e-100) * float64(action.Prior)
		total += weights[i]
		priors += float64(action.Prior)
	}
	for from, to := 0, 0; from < len(actions); from = to {
		var groupTotal, groupPrior float64
		for ; to < len(actions) && actions[to].Group == actions[from].Group; to++ {
			groupTotal += weights[to]
			groupPrior += float64(actions[to].Prior)
		}
		scale := (1 - exploration - groupExploration) / total
		if groupTotal > 0 {
			scale += groupExploration * groupPrior / priors / groupTotal
		}
		for i := from; i < to; i++ {
			weights[i] = scale*weights[i] + exploration*float64(actions[i].Prior)/priors
		}
	}
	return weights
}

// Learn takes a step's experience, which it keeps, and returns its standardised reward.
func (l *Linear) Learn(random *rand.Rand, step Transition) float64 {
	for _, mark := range step.Marks {
		l.s.Seen, l.s.Rarity = grown(l.s.Seen, int(mark)), grown(l.s.Rarity, int(mark))
		l.s.Seen[mark]++
		l.s.Rarity[mark] = float32(math.Pow(float64(l.s.Seen[mark]), -0.8))
	}
	l.s.Past = grown(l.s.Past, l.s.Steps%memory)
	l.s.Past[l.s.Steps%memory] = step
	l.s.Steps++
	reward := l.update(&step)
	for range replays {
		l.update(&l.s.Past[random.IntN(len(l.s.Past))])
	}
	return reward
}

func (l *Linear) update(step *Transition) float64 {
	reward := l.reward(step)
	target := reward
	if len(step.Next.Actions) > 0 {
		chances, values := l.Policy(step.Next)
		for i, chance := range chances {
			target += gamma * chance * values[i]
		}
	}
	if step.Relative {
		target += gamma*sumOf(l.s.Baseline, step.Next.Features) - sumOf(l.s.Baseline, step.Features)
	}
	// The learning rate is shared among the active weights.
	change := float32(alpha * (target - l.Value(step.Features, step.Action)) / float64(2*len(step.Features)))
	if step.Relative {
		for _, feature := range step.Features {
			l.s.Baseline = grown(l.s.Baseline, int(feature))
			l.s.Baseline[feature] += baselineRate * change
		}
	}
	for _, row := range [...]int32{step.Action.Group, step.Action.ID} {
		l.s.Weights = grown(l.s.Weights, int(row))
		for _, feature := range step.Features {
			l.s.Weights[row] = grown(l.s.Weights[row], int(feature))
			l.s.Weights[row][feature] += change
		}
	}
	return reward
}

func (l *Linear) reward(step *Transition) float64 {
	total := float32(0)
	for _, mark := range step.Marks {
		total += l.s.Rarity[mark]
	}
	if step.Cost > 0 {
		total /= step.Cost
	}
	deviation := math.Sqrt(float64(total)) - l.s.Mean
	l.s.Rewards++
	rate := max(rewardDecay, 1/float64(l.s.Rewards))
	l.s.Mean += rate * deviation
	l.s.Variance = (1 - rate) * (l.s.Variance + rate*deviation*deviation)
	if l.s.Variance < 1e-12 {
		return 0
	}
	return max(-rewardClip, min(rewardClip, deviation/math.Sqrt(l.s.Variance)))
}

// MarshalBinary saves what has been learned.
func (l *Linear) MarshalBinary() ([]byte, error) { return gobbed.Marshal(&l.s) }

// UnmarshalBinary restores what MarshalBinary saved.
func (l *Linear) UnmarshalBinary(data []byte) error { return gobbed.Unmarshal(data, &l.s) }
