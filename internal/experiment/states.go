package experiment

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"qnemesis/nemesis"
	"qnemesis/timeline"
)

const (
	// curvePoints is how many steps a curve of states over time has.
	curvePoints = 50
	// Calibration takes between these numbers of fault-free windows.
	minCalm, maxCalm = 10, 500
)

// coverage is what one trial reached.
type coverage struct {
	// curve is the distinct states so far, at the end of each step.
	curve [curvePoints]int
	pairs int
}

func (c coverage) states() int { return c.curve[curvePoints-1] }

// pooledWindow is a window among those of all trials.
type pooledWindow struct {
	*window
	// at is the end of the window, counted from the start of its trial.
	at    time.Duration
	lot   uint64
	state int
}

// countStates classifies the windows of all trials on one index, and returns each trial's coverage by its seed.
func countStates(trials []finished) (*StateIndex, map[int64]coverage) {
	runs, span := commonLength(trials)
	byTrial := collect(trials, func(f finished) []*pooledWindow { return windowsOf(f, runs, span) })
	pool := slices.Concat(byTrial...)
	if len(pool) == 0 {
		return nil, nil
	}
	// The first window of a sort becomes its state, so lots decide the order, and not the listing of the arms.
	slices.SortFunc(pool, func(a, b *pooledWindow) int { return cmp.Compare(a.lot, b.lot) })
	index := classify(pool)
	index.Size = Size{Trials: trials[len(trials)-1].Number, Duration: span}
	index.Windows = int(span / nemesis.WindowLength)
	covered := map[int64]coverage{}
	for i, f := range trials {
		pairs := collect(f.Runs[:runs], func(run runRecord) []struckPair { return run.Pairs })
		covered[f.Seed] = coverage{curveOf(byTrial[i], span), countDistinct(slices.Concat(pairs...))}
	}
	return index, covered
}

// commonLength is the runs and the time that every trial has, so that none counts more for having gone on longer.
func commonLength(trials []finished) (runs int, span time.Duration) {
	runs, span = math.MaxInt, math.MaxInt64
	for _, f := range trials {
		runs = min(runs, len(f.Runs))
	}
	for _, f := range trials {
		f.Runs = f.Runs[:runs]
		span = min(span, exposureOf(f).time)
		if f.Purpose == survey {
			span = min(span, f.Budget)
		}
	}
	return runs, span
}

func windowsOf(f finished, runs int, span time.Duration) (windows []*pooledWindow) {
	lots := rand.NewPCG(uint64(f.Seed), 0)
	var start time.Duration
	for _, run := range f.Runs[:runs] {
		for i := range run.Windows {
			if w := &run.Windows[i]; start+w.End <= span {
				windows = append(windows, &pooledWindow{window: w, at: start + w.End, lot: lots.Uint64()})
			}
		}
		start += run.Duration
	}
	return windows
}

func classify(pool []*pooledWindow) *StateIndex {
	described := &StateIndex{Epsilon: timeline.DefaultEpsilon}
	if calm := filter(pool, func(w *pooledWindow) bool { return w.Calm }); len(calm) >= minCalm {
		described.CalmWindows = min(len(calm), maxCalm)
		described.Epsilon = timeline.Calibrate(collect(calm[:described.CalmWindows], func(w *pooledWindow) timeline.Signature { return w.Signature }))
	}
	index := timeline.NewIndex(described.Epsilon)
	for _, w := range pool {
		w.state, _ = index.Classify(&w.Signature)
	}
	// Against the whole index, alike windows get the same state however early they came.
	for _, w := range pool {
		if state, similarity := index.Nearest(&w.Signature); similarity >= described.Epsilon {
			w.state = state
		}
	}
	described.States = index.Len()
	return described
}

func curveOf(windows []*pooledWindow, span time.Duration) (curve [curvePoints]int) {
	seen := map[int]bool{}
	for point := range curve {
		until := span - span/curvePoints*time.Duration(curvePoints-1-point)
		for ; len(windows) > 0 && windows[0].at <= until; windows = windows[1:] {
			seen[windows[0].state] = true
		}
		curve[point] = len(seen)
	}
	return curve
}

func meanCurve(coverages []coverage) []float64 {
	mean := make([]float64, curvePoints)
	for point := range mean {
		for _, c := range coverages {
			mean[point] += float64(c.curve[point])
		}
		mean[point] /= float64(len(coverages))
	}
	return mean
}
