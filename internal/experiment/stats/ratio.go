// Package stats compares two independent samples. Its results depend only on
// the samples, and it promises no more certainty than small ones can give.
package stats

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// Alpha is the chance of a false claim that intervals and tests allow.
	Alpha     = 0.05
	resamples = 10_000
)

// Interval is an estimate with its 95% confidence interval.
type Interval struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Contains reports whether x is within the interval.
func (i Interval) Contains(x float64) bool { return i.Low <= x && x <= i.High }

// Mean is the arithmetic mean.
func Mean(sample []float64) float64 { return stat.Mean(sample, nil) }

// GeometricMean is the geometric mean of positive numbers.
func GeometricMean(sample []float64) float64 { return stat.GeometricMean(sample, nil) }

// Ratio estimates statistic(a) / statistic(b), with a bootstrap interval. It
// is nil if a sample has under two members, or the ratio has no finite bounds.
func Ratio[Member any](a, b []Member, statistic func([]Member) float64) *Interval {
	n := min(len(a), len(b))
	if n < 2 {
		return nil
	}
	chance := rand.New(rand.NewPCG(1, 2))
	drawn := make([]Member, max(len(a), len(b)))
	resample := func(sample []Member) float64 {
		for i := range sample {
			drawn[i] = sample[chance.IntN(len(sample))]
		}
		return statistic(drawn[:len(sample)])
	}
	ratios := make([]float64, resamples)
	for i := range ratios {
		ratios[i] = resample(a) / resample(b)
	}
	slices.Sort(ratios)
	tail := int(expandedTail(n) * resamples)
	value, low, high := statistic(a)/statistic(b), ratios[tail], ratios[resamples-1-tail]
	if sum := value + low + high; math.IsNaN(sum) || math.IsInf(sum, 0) {
		return nil
	}
	return &Interval{Value: value, Low: min(low, value), High: max(high, value)}
}

// expandedTail is the share of resamples to cut from each end. Cutting Alpha/2
// would be too narrow for small samples, by as much as Student's t is wider than the normal.
func expandedTail(n int) float64 {
	freedom := float64(n - 1)
	t := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(Alpha / 2)
	return distuv.UnitNormal.CDF(t * math.Sqrt(float64(n)/freedom))
}
