package experiment

import (
	"cmp"
	"slices"

	"qnemesis/internal/experiment/stats"
)

type analysis struct {
	Plan
	// byArm has each arm's hunts and surveys, in the order of their numbers.
	byArm map[string][]finished
	// covered has the coverage of the trials that states were counted in, by their seeds.
	covered map[int64]coverage
}

func analyse(plan Plan, attempted []finished) *Results {
	all := filter(attempted, finished.whole)
	a := analysis{Plan: plan, byArm: map[string][]finished{}}
	results := &Results{
		Target: plan.Target.String(), Seed: plan.Seed, Size: plan.Hunt, Baseline: plan.Arms[0].Name,
		Strategies: map[string]*ArmResult{}, FalseAlarms: []TrialResult{},
	}
	if slices.ContainsFunc(plan.Arms, Arm.matched) {
		results.FaultRate = cmp.Or(plan.FaultRate, plan.piloted[correctSystem.System])
	}
	results.Index, a.covered = countStates(filter(all, a.countsStates))
	for _, f := range all {
		if f.Purpose == hunt || f.Purpose == survey {
			a.byArm[f.Arm.Name] = append(a.byArm[f.Arm.Name], f)
		}
		row := a.row(f)
		results.Rows = append(results.Rows, row)
		if plan.onCorrectSystem(f) {
			results.CorrectTime += exposureOf(f).time
			if f.found() {
				results.FalseAlarms = append(results.FalseAlarms, row)
			}
		}
	}
	for _, arm := range plan.Arms {
		results.Order = append(results.Order, arm.Name)
		result := a.armResult(arm)
		result.Lost, results.Strategies[arm.Name] = lossesOf(arm, attempted), result
		if arm.Name != results.Baseline {
			result.Detectable = detectable(result.Overall(), results.Strategies[results.Baseline].Overall())
		}
	}
	results.Conclusions, results.Warnings = results.conclude(), a.warnings(results)
	return results
}

// countsStates takes the hunts themselves where there is no correct system to survey.
func (a *analysis) countsStates(f finished) bool {
	return a.seesAlike() && (f.Purpose == survey || f.Purpose == hunt && !a.Target.switchable())
}

// seesAlike is false if only some arms have agents. Those would show more states, whatever they chose.
func (p Plan) seesAlike() bool {
	return !slices.ContainsFunc(p.Arms, func(arm Arm) bool { return p.Target.givesAgents(arm) != p.Target.givesAgents(p.Arms[0]) })
}

func (a *analysis) row(f finished) TrialResult {
	row := TrialResult{
		Strategy: f.Arm.Name, Purpose: string(f.Purpose), Bug: f.Bug, Trial: f.Number, Seed: f.Seed,
		Found: f.found(), Seconds: f.counted().Seconds(), Finding: f.Finding,
		Runs: len(f.Runs), Faults: exposureOf(f).faults, FaultsPerMinute: exposureOf(f).perMinute(),
	}
	if covered, ok := a.covered[f.Seed]; ok {
		row.States, row.Pairs = new(covered.states()), new(covered.pairs)
	}
	return row
}

func (a *analysis) armResult(arm Arm) *ArmResult {
	own := a.byArm[arm.Name]
	var baseline []finished
	if arm.Name != a.Arms[0].Name {
		baseline = a.byArm[a.Arms[0].Name]
	}
	result := &ArmResult{
		Name: arm.Name, Build: a.Ledger.build(arm), FaultsPerMinute: faultRate(own, baseline),
		Bugs:   collect(a.Bugs, func(bug Bug) Finds { return a.finds(bug.Name, own, baseline) }),
		Groups: collect(groupsOf(a.Bugs), func(group string) Finds { return a.finds(group, own, baseline) }),
	}
	result.FaultRateRatio = result.FaultsPerMinute.Ratio
	if overall := result.Overall(); overall != nil {
		result.BugSpeedup = overall.Ratio
	}
	if covered, baseCovered := a.coverages(own), a.coverages(baseline); len(covered) > 0 {
		result.States = meanCount(covered, baseCovered, coverage.states)
		result.Pairs = meanCount(covered, baseCovered, func(c coverage) int { return c.pairs })
		result.StatesRatio, result.PairsRatio = result.States.Ratio, result.Pairs.Ratio
		result.StatesOverTime = meanCurve(covered)
	}
	return result
}

func (a *analysis) coverages(trials []finished) (coverages []coverage) {
	for _, f := range trials {
		if covered, ok := a.covered[f.Seed]; ok {
			coverages = append(coverages, covered)
		}
	}
	return coverages
}

func (a *analysis) finds(name string, own, baseline []finished) Finds {
	bugs := named(a.Bugs, name)
	hunted := func(f finished) bool {
		return f.Purpose == hunt && slices.ContainsFunc(bugs, func(b Bug) bool { return b.Name == f.Bug })
	}
	own, baseline = filter(own, hunted), filter(baseline, hunted)
	found, times := filter(own, finished.found), timesByNumber(own, len(bugs))
	finds := Finds{
		Name: name, Found: len(found), Trials: len(own), Bugs: len(bugs),
		BugsFound:       countDistinct(collect(found, func(f finished) string { return f.Bug })),
		FaultsPerMinute: exposureOf(own...).perMinute(),
	}
	if len(times) == 0 {
		return finds
	}
	finds.Value = stats.GeometricMean(times)
	if baseTimes := timesByNumber(baseline, len(bugs)); len(baseTimes) > 0 && (len(found) > 0 || slices.ContainsFunc(baseline, finished.found)) {
		finds.judge(stats.Ratio(baseTimes, times, stats.GeometricMean), stats.MannWhitney(baseTimes, times))
	}
	return finds
}

// timesByNumber gives each trial number the geometric mean of its times over the bugs.
// These are independent of each other, even where the trials of one number share a warm-up.
// A number that lost a trial is left out, since some bugs are much harder than others.
func timesByNumber(hunts []finished, bugs int) []float64 {
	complete := filter(byNumber(hunts), func(group []finished) bool { return len(group) == bugs })
	return collect(complete, func(group []finished) float64 {
		return stats.GeometricMean(collect(group, func(f finished) float64 { return f.counted().Seconds() }))
	})
}

// byNumber groups trials that are in the order of their numbers.
func byNumber(trials []finished) (groups [][]finished) {
	for i, f := range trials {
		if i == 0 || f.Number != trials[i-1].Number {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], f)
	}
	return groups
}

func faultRate(own, baseline []finished) Measure {
	exposuresOf := func(trials []finished) []exposure {
		return collect(byNumber(trials), func(group []finished) exposure { return exposureOf(group...) })
	}
	exposures := exposuresOf(own)
	measure := Measure{Value: pooledRate(exposures)}
	if len(own) > 0 && len(baseline) > 0 {
		base := exposuresOf(baseline)
		measure.judge(stats.Ratio(exposures, base, pooledRate),
			stats.MannWhitney(collect(exposures, exposure.perMinute), collect(base, exposure.perMinute)))
	}
	return measure
}

func meanCount(own, baseline []coverage, count func(coverage) int) *Measure {
	asFloat := func(c coverage) float64 { return float64(count(c)) }
	counts, base := collect(own, asFloat), collect(baseline, asFloat)
	measure := &Measure{Value: stats.Mean(counts)}
	if len(base) > 0 {
		measure.judge(stats.Ratio(counts, base, stats.Mean), stats.MannWhitney(counts, base))
	}
	return measure
}

func (m *Measure) judge(ratio *stats.Interval, test stats.RankTest) {
	if ratio != nil {
		m.Ratio, m.Test = ratio, &test
		m.Significant = !ratio.Contains(1) && test.P < stats.Alpha && (ratio.Value > 1) == (test.A12 > 0.5)
	}
}

func countDistinct[T comparable](items []T) int {
	seen := map[T]bool{}
	for _, item := range items {
		seen[item] = true
	}
	return len(seen)
}
