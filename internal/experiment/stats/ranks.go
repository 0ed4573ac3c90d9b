package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// maxExact is the most members, in both samples, whose p-value is counted and not approximated.
const maxExact = 60

// RankTest is the Mann-Whitney test of two samples.
type RankTest struct {
	// P is the two-sided p-value.
	P float64 `json:"p"`
	// A12 is the chance that a member of the first sample exceeds one of the second; a tie is half.
	A12 float64 `json:"a12"`
}

// MannWhitney tests whether one of two non-empty samples tends to be larger. It allows for ties.
func MannWhitney(a, b []float64) RankTest {
	ranks := doubledRanks(slices.Concat(a, b))
	sum := 0
	for _, rank := range ranks[:len(a)] {
		sum += rank
	}
	test := RankTest{A12: float64(sum-len(a)*(len(a)+1)) / float64(2*len(a)*len(b))}
	if len(ranks) <= maxExact {
		test.P = exactP(ranks, len(a), sum)
	} else {
		test.P = normalP(ranks, len(a), sum)
	}
	return test
}

// doubledRanks are whole numbers even where ties share a rank.
func doubledRanks(values []float64) []int {
	ranks := make([]int, len(values))
	for i, value := range values {
		ranks[i] = 1
		for _, other := range values {
			if other < value {
				ranks[i] += 2
			} else if other == value {
				ranks[i]++
			}
		}
	}
	return ranks
}

// exactP is the share of all choices of n ranks whose sum is at least as far from the mean as this one.
func exactP(ranks []int, n, sum int) float64 {
	ways := make([][]float64, n+1)
	for chosen := range ways {
		ways[chosen] = make([]float64, 2*n*len(ranks)+1)
	}
	ways[0][0] = 1
	for _, rank := range ranks {
		for chosen := n; chosen > 0; chosen-- {
			floats.Add(ways[chosen][rank:], ways[chosen-1][:len(ways[0])-rank])
		}
	}
	mean, extreme := n*(len(ranks)+1), 0.0
	for total, count := range ways[n] {
		if (total-mean)*(total-mean) >= (sum-mean)*(sum-mean) {
			extreme += count
		}
	}
	return min(1, extreme/floats.Sum(ways[n]))
}

func normalP(ranks []int, n, sum int) float64 {
	all, squares := float64(len(ranks)), 0.0
	for _, rank := range ranks {
		squares += math.Pow(float64(rank)-(all+1), 2)
	}
	if squares == 0 {
		return 1
	}
	deviation := math.Sqrt(squares * float64(n) * (all - float64(n)) / (all * (all - 1)))
	// The 1 is the continuity correction, doubled like the ranks.
	distance := max(0, math.Abs(float64(sum)-float64(n)*(all+1))-1)
	return 2 * distuv.UnitNormal.Survival(distance/deviation)
}
