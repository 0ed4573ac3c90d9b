package experiment

import (
	"time"

	"qnemesis/internal/experiment/stats"
)

// Results are all that a comparison found. They depend on its trials alone,
// and not on the order in which those ran or on which were reused.
type Results struct {
	Target string `json:"target"`
	Seed   int64  `json:"seed"`
	Size
	// Order lists the strategies, the baseline first.
	Order      []string              `json:"order"`
	Baseline   string                `json:"baseline"`
	Strategies map[string]*ArmResult `json:"strategies"`
	// FaultRate is the faults per minute that the matched strategies were set to, if there were any.
	FaultRate float64 `json:"fault-rate,omitempty"`
	// Index is nil if no states were counted.
	Index *StateIndex `json:"state-index"`
	// CorrectTime is how long the correct system ran, and FalseAlarms are its findings.
	CorrectTime time.Duration `json:"correct-time"`
	FalseAlarms []TrialResult `json:"false-alarms"`
	// Conclusions say in words what the figures show, and Warnings what might make them mislead.
	Conclusions []string      `json:"conclusions"`
	Warnings    []string      `json:"warnings"`
	Rows        []TrialResult `json:"trial-results"`
}

// ArmResult is how one strategy did. Its ratios are against the baseline, and
// are nil for the baseline itself and where there is nothing to measure.
type ArmResult struct {
	Name           string          `json:"-"`
	Build          string          `json:"build,omitempty"`
	BugSpeedup     *stats.Interval `json:"bug-speedup"`
	StatesRatio    *stats.Interval `json:"states-ratio"`
	FaultRateRatio *stats.Interval `json:"fault-rate-ratio"`
	PairsRatio     *stats.Interval `json:"pairs-ratio"`
	// Detectable is the least BugSpeedup that the trials had a good chance of showing.
	Detectable *float64 `json:"detectable-speedup"`
	Lost       Losses   `json:"lost"`

	// Bugs has each bug, and Groups each class, the tuning and held-out bugs, and last all of them.
	Bugs   []Finds `json:"bugs"`
	Groups []Finds `json:"groups"`
	// States and Pairs are means over trials: of distinct states, and of distinct (event kind, fault) pairs.
	States          *Measure `json:"states"`
	Pairs           *Measure `json:"pairs"`
	FaultsPerMinute Measure  `json:"faults-per-minute"`
	// StatesOverTime is the mean of the states so far, at even steps up to the index's Duration.
	StatesOverTime []float64 `json:"states-over-time"`
}

// Measure is a strategy's figure, and how it compares with the baseline's.
type Measure struct {
	Value float64         `json:"value"`
	Ratio *stats.Interval `json:"ratio"`
	Test  *stats.RankTest `json:"mann-whitney"`
	// Significant needs both an interval without 1 and a p-value under 0.05, which point the same way.
	Significant bool `json:"significant"`
}

// Finds is how soon a strategy found a bug, or a set of them. Value is the geometric
// mean in seconds, Ratio the speed-up, and A12 the chance of being sooner than the baseline.
type Finds struct {
	Name string `json:"name"`
	Measure
	// Found of the Trials ended in a find; the rest count as the whole budget.
	Found  int `json:"found"`
	Trials int `json:"trials"`
	// BugsFound of the Bugs were found in at least one trial.
	BugsFound       int     `json:"bugs-found"`
	Bugs            int     `json:"bugs"`
	FaultsPerMinute float64 `json:"faults-per-minute"`
}

// StateIndex describes the index that all strategies' states were counted on.
type StateIndex struct {
	// Size is the trials of each strategy, and the time in each that counted.
	Size
	Epsilon float64 `json:"epsilon"`
	// CalmWindows is how many fault-free windows set Epsilon. With 0, it is the default.
	CalmWindows int `json:"calm-windows"`
	States      int `json:"states"`
	// Windows is how many a trial has room for, and so the most states that it can reach.
	Windows int `json:"windows"`
}

// TrialResult is one trial.
type TrialResult struct {
	Strategy string `json:"strategy"`
	// Purpose is hunt, states, pilot or warm-up.
	Purpose string `json:"purpose"`
	Bug     string `json:"bug"`
	Trial   int    `json:"trial"`
	Seed    int64  `json:"seed"`
	Found   bool   `json:"found"`
	// Seconds is the time to the find, or the whole budget.
	Seconds         float64 `json:"seconds"`
	Runs            int     `json:"runs"`
	Faults          int64   `json:"faults"`
	FaultsPerMinute float64 `json:"faults-per-minute"`
	States          *int    `json:"states,omitempty"`
	Pairs           *int    `json:"pairs,omitempty"`
	Finding         string  `json:"finding,omitempty"`
}

// Arms lists the strategies' results, the baseline first.
func (r *Results) Arms() []*ArmResult {
	return collect(r.Order, func(name string) *ArmResult { return r.Strategies[name] })
}

// Overall is the strategy's finds over all the bugs, or nil if there were none to find.
func (a *ArmResult) Overall() *Finds {
	if len(a.Groups) == 0 {
		return nil
	}
	return &a.Groups[len(a.Groups)-1]
}

func (a *ArmResult) empty() bool { return a.Overall() != nil && a.Overall().Trials == 0 }

// Hunts lists a strategy's trials on bugs.
func (r *Results) Hunts(strategy string) []TrialResult {
	return filter(r.Rows, func(t TrialResult) bool { return t.Strategy == strategy && t.Purpose == string(hunt) })
}
