package stats

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// wins counts the pairs in which a's member is larger, a tie being half.
func wins(a, b []float64) (total float64) {
	for _, x := range a {
		for _, y := range b {
			if x > y {
				total++
			} else if x == y {
				total += 0.5
			}
		}
	}
	return total
}

// permutedP tries every way of splitting the members into two samples of these sizes.
func permutedP(a, b []float64) float64 {
	all, even := slices.Concat(a, b), float64(len(a)*len(b))/2
	splits, extreme := 0, 0
	for split := range uint(1) << len(all) {
		if bits.OnesCount(split) != len(a) {
			continue
		}
		var sides [2][]float64
		for i, member := range all {
			sides[split>>i&1] = append(sides[split>>i&1], member)
		}
		if splits++; math.Abs(wins(sides[1], sides[0])-even) >= math.Abs(wins(a, b)-even) {
			extreme++
		}
	}
	return float64(extreme) / float64(splits)
}

func TestMannWhitneyAgreesWithTryingEveryPermutation(t *testing.T) {
	sample := rapid.SliceOfN(rapid.SampledFrom([]float64{1, 2, 3, 5, 8, 13}), 1, 6)
	rapid.Check(t, func(t *rapid.T) {
		a, b := sample.Draw(t, "a"), sample.Draw(t, "b")
		got, want := MannWhitney(a, b), RankTest{P: permutedP(a, b), A12: wins(a, b) / float64(len(a)*len(b))}
		if math.Abs(got.P-want.P)+math.Abs(got.A12-want.A12) > 1e-9 {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

// findTimes are waiting times with the given mean, cut off at a budget of 3.
func findTimes(chance *rand.Rand, n int, mean float64) []float64 {
	times := make([]float64, n)
	for i := range times {
		times[i] = min(3, 0.01+mean*chance.ExpFloat64())
	}
	return times
}

func TestLargeSamplesGetNearlyTheExactP(t *testing.T) {
	chance := rand.New(rand.NewPCG(3, 4))
	for _, mean := range []float64{1, 1.5, 2, 4} {
		a, b := findTimes(chance, 32, mean), findTimes(chance, 33, 1)
		ranks := doubledRanks(slices.Concat(a, b))
		want := exactP(ranks, len(a), int(2*wins(a, b))+len(a)*(len(a)+1))
		if got := MannWhitney(a, b).P; math.Abs(got-want) > 0.005 {
			t.Errorf("mean %v: p is %v, and exactly %v", mean, got, want)
		}
	}
	if same := slices.Repeat([]float64{3}, 40); MannWhitney(same, same) != (RankTest{P: 1, A12: 0.5}) {
		t.Errorf("all misses give %+v", MannWhitney(same, same))
	}
}

func TestIntervalsHoldTheTruthNineteenTimesInTwenty(t *testing.T) {
	const experiments, truth = 300, 2.0
	chance, held := rand.New(rand.NewPCG(5, 6)), 0
	draw := func(mean float64) []float64 {
		sample := make([]float64, 5)
		for i := range sample {
			sample[i] = mean * (1 + 0.2*chance.NormFloat64())
		}
		return sample
	}
	for range experiments {
		if Ratio(draw(truth), draw(1), Mean).Contains(truth) {
			held++
		}
	}
	// Plain percentiles hold it about 88% of the time at this size.
	if share := float64(held) / experiments; share < 0.93 || share > 0.995 {
		t.Errorf("%.1f%% of the intervals hold the true ratio", 100*share)
	}
}

func TestRatio(t *testing.T) {
	if got := Ratio([]float64{2, 32}, []float64{1, 4}, GeometricMean); math.Abs(got.Value-4)+math.Abs(got.Low-0.5)+math.Abs(got.High-32) > 1e-9 {
		t.Errorf("got %+v, want 4, from 0.5 to 32", got)
	}
	for _, baseline := range [][]float64{nil, {1}, {0, 0}, {0, 0, 1}} {
		if got := Ratio([]float64{1, 2, 3}, baseline, Mean); got != nil {
			t.Errorf("against %v there is nothing to measure, but got %+v", baseline, got)
		}
	}
}
