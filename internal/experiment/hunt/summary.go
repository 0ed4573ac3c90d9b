package hunt

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/experiment/load"
	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/recipe"
)

const (
	// fewestForTrend is how many runs it takes to have a first and a last quarter.
	fewestForTrend = 4
	// dryShare is the part of the first quarter's new states under which the last quarter's count as few.
	dryShare = 0.05
	// mostWarnings bounds how many of the runs' own are repeated.
	mostWarnings = 5
)

// Summary is what a hunt found, over all the times that it was resumed.
type Summary struct {
	Campaign string `json:"campaign"`
	Workers  int    `json:"workers"`
	// Runs reached their checker, with the Verdicts. Errors didn't, and Interrupted ones were stopped with the hunt.
	Runs        int            `json:"runs"`
	Verdicts    map[string]int `json:"verdicts"`
	Errors      int            `json:"errors"`
	Interrupted int            `json:"interrupted"`
	Findings    []*Finding     `json:"findings"`
	ErrorGroups []*Group       `json:"error-groups"`
	Variants    []Variant      `json:"variants,omitempty"`
	Faults      int64          `json:"faults"`
	// TestTime is the length of all the histories.
	TestTime time.Duration `json:"test-time"`
	WallTime time.Duration `json:"wall-time"`
	// CPU and Novelty are nil where too little was measured.
	CPU       *CPU     `json:"cpu"`
	NewStates int      `json:"new-states"`
	Novelty   *Novelty `json:"novelty"`
	Reach     Reach    `json:"reach"`
	Warnings  []string `json:"warnings"`
	// Stopped says why the hunt ended early, if it did.
	Stopped string `json:"stopped,omitempty"`
}

// Finding is all the findings of one signature. ID, Summary and Explanation are the first one's.
type Finding struct {
	ID          string `json:"id"`
	Kind        string `json:"kind"`
	Signature   string `json:"signature"`
	Summary     string `json:"summary"`
	Explanation string `json:"explanation"`
	// Count is how many runs had it, and Starved how many of those were on an overloaded machine.
	Count   int `json:"count"`
	Starved int `json:"starved"`
	// First is the hunt's wall time when it first came.
	First     time.Duration `json:"first"`
	Variants  []string      `json:"variants,omitempty"`
	Stores    []string      `json:"stores"`
	Reproduce string        `json:"reproduce"`
	Report    string        `json:"report,omitempty"`
}

// Group is messages that differ only in their numbers. Message and Log are the first one's.
type Group struct {
	Message string `json:"message"`
	Count   int    `json:"count"`
	Log     string `json:"log"`
	shape   string
}

// Variant is how one setting of the variables did.
type Variant struct {
	Name      string        `json:"name"`
	Runs      int           `json:"runs"`
	Errors    int           `json:"errors"`
	Time      time.Duration `json:"time"`
	NewStates int           `json:"new-states"`
}

// CPU is the whole machine's use during the hunt.
type CPU struct {
	Cores int `json:"cores"`
	// Busy is a share of the cores, from 0 to 1.
	Busy       float64 `json:"busy"`
	Overloaded bool    `json:"overloaded"`
	// Bears is an estimate of how many workers fit. It is 0 for a simulated test.
	Bears int `json:"bears,omitempty"`
}

// Novelty has the states that were new to the campaign, in the first and the last quarter of the test time.
type Novelty struct {
	First int `json:"first-quarter"`
	Last  int `json:"last-quarter"`
	// Continuing says that the last quarter still had a fair number, or a new finding.
	Continuing bool `json:"continuing"`
}

func (t *tally) summarise(wall time.Duration, use load.Use) *Summary {
	s := t.Summary
	s.WallTime, s.ErrorGroups, s.Novelty, s.Warnings = wall, commonestFirst(s.ErrorGroups), t.novelty(wall), []string{}
	warn := func(format string, args ...any) { s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...)) }
	if use.Known() {
		s.CPU = &CPU{Cores: use.Cores(), Busy: use.Share()}
		if !t.plan.Virtual {
			s.CPU.Overloaded, s.CPU.Bears = use.Overloaded(), use.Bears(s.Workers)
		}
		if s.CPU.Overloaded {
			warn("%s", use.Warning(s.Workers, "--workers"))
		}
	}
	for _, f := range s.Findings {
		if run, _, _ := strings.Cut(f.ID, "."); t.plan.Remote != "" {
			f.Report = fmt.Sprintf("%s/v1/runs/%s/report?finding=%s", t.plan.Remote, run, f.ID)
		}
		if f.Kind == finding.Unavailable && f.Starved == f.Count {
			warn("The outage %s came only while the machine was too busy, so it may be false.", f.ID)
		}
	}
	for _, v := range t.variants {
		if v.name == "" {
			break
		}
		s.Variants = append(s.Variants, Variant{v.name, v.runs, v.errors, v.spent, v.newStates})
		if v.broken() {
			warn("%s was set aside after %d errors in a row: %s", v.name, v.failures, v.failure.Message)
		}
	}
	if s.Runs > 0 && s.Verdicts[finding.Inconclusive] == s.Runs {
		warn("Every run was inconclusive, so the hunt says nothing about the system.")
	}
	for _, group := range commonestFirst(t.warnings)[:min(len(t.warnings), mostWarnings)] {
		warn("%s: %s", plural(group.Count, "time"), group.Message)
	}
	return &s
}

func (t *tally) novelty(wall time.Duration) *Novelty {
	if t.Runs < fewestForTrend || t.NewStates == 0 || t.TestTime == 0 {
		return nil
	}
	n := &Novelty{First: t.statesBy(t.TestTime / 4), Last: t.NewStates - t.statesBy(t.TestTime-t.TestTime/4)}
	n.Continuing = float64(n.Last) > dryShare*float64(n.First) || slices.ContainsFunc(t.Findings, func(f *Finding) bool { return f.First > wall-wall/4 })
	return n
}

// statesBy spreads each run's new states evenly over its time.
func (t *tally) statesBy(at time.Duration) int {
	var last growth
	for _, next := range t.growth {
		if next.testTime > at {
			return last.states + int(float64(next.states-last.states)*float64(at-last.testTime)/float64(next.testTime-last.testTime))
		}
		last = next
	}
	return last.states
}

// reproduce is a shell command that replays a finding.
func (p Plan) reproduce(id string, command []string) string {
	name, data := id, p.Data
	if p.Remote != "" {
		// The schedule has to be printed where the server's data is.
		name, data = id+".edn", ""
	}
	if p.BuiltIn {
		return recipe.Replay(name, data, nil)
	}
	folder, _ := os.Getwd() // The command would have failed.
	return recipe.Replay(name, data, &protocol.Origin{Folder: folder, Command: command})
}
