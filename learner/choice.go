// Package learner is Q-learning. It knows states, actions and rewards by
// number, and nothing of what they stand for. It is pure: all chance comes from
// the generator that the caller passes in.
package learner

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Draw returns an index with a chance in proportion to its weight.
func Draw(random *rand.Rand, weights []float64) int {
	total := 0.0
	for _, weight := range weights {
		total += weight
	}
	point := random.Float64() * total
	for i, weight := range weights {
		if point -= weight; point < 0 {
			return i
		}
	}
	return len(weights) - 1
}

// softmax returns weights in proportion to exp(value/temperature), the largest being 1.
func softmax(values []float64, temperature float64) []float64 {
	best := slices.Max(values)
	weights := make([]float64, len(values))
	for i, value := range values {
		weights[i] = math.Exp((value - best) / temperature)
	}
	return weights
}

// grown extends a slice with zero values until index is in it.
func grown[T any](items []T, index int) []T {
	if index < len(items) {
		return items
	}
	return append(items, make([]T, index+1-len(items))...)
}
