package hunt

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/experiment/load"
	"qnemesis/internal/finding"
	"qnemesis/internal/novelty"
	"qnemesis/internal/protocol"
	"qnemesis/internal/recipe"
)

// mostWarnings bounds how many of the runs' own are repeated.
const mostWarnings = 5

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
	CPU       *CPU           `json:"cpu"`
	NewStates int            `json:"new-states"`
	Novelty   *novelty.Trend `json:"novelty"`
	Reach     Reach          `json:"reach"`
	Warnings  []string       `json:"warnings"`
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
		// The others may have had other numbers.
		warn("In %s, such as this: %s", plural(group.Count, "run"), group.Message)
	}
	return &s
}

func (t *tally) novelty(wall time.Duration) *novelty.Trend {
	return t.growth.Trend(t.Runs, slices.ContainsFunc(t.Findings, func(f *Finding) bool { return f.First > wall-wall/4 }))
}

// reproduce is a shell command that replays a finding. It has the command as typed only if the test gave no origin.
func (p Plan) reproduce(id string, origin *protocol.Origin, command []string) string {
	name, data := id, p.Data
	if p.Remote != "" {
		// The schedule has to be printed where the server's data is.
		name, data = id+".edn", ""
	}
	if p.BuiltIn {
		return recipe.Command("replay", name, data, nil)
	}
	if origin == nil || len(origin.Command) == 0 {
		folder, _ := os.Getwd() // The command would have failed.
		origin = &protocol.Origin{Folder: folder, Command: command}
	}
	return recipe.Command("replay", name, data, origin)
}
