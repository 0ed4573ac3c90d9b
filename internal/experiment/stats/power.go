package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// power is what the formula is asked for. A verdict needs both a test and an interval, and so gets a little less.
	power = 0.8
	// logSpread is the standard deviation of the logarithm of an exponential time: π/√6.
	logSpread = 1.2825
)

// Detectable is the least speed-up that a comparison with so many finds on each side would show
// three times in four. It takes finds to come at a steady rate. Under two, it is infinite.
func Detectable(finds float64) float64 {
	if finds < 2 {
		return math.Inf(1)
	}
	t := distuv.StudentsT{Sigma: 1, Nu: 2*finds - 2}
	// This is the t-test's formula, less a member a side: a rank test gets less from a small sample.
	return math.Exp((t.Quantile(1-Alpha/2) + t.Quantile(power)) * logSpread * math.Sqrt(2/(finds-1)))
}

// FindsToDetect is the fewest finds on each side for which a speed-up above 1 is Detectable.
func FindsToDetect(speedup float64) (finds int) {
	for Detectable(float64(finds)) > speedup {
		finds++
	}
	return finds
}
