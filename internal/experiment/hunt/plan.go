// Package hunt runs a test over and over, several at once, as one campaign.
//
// It carries on past findings and failures, groups both, and writes each run down as
// it ends, so that a hunt which is stopped in any way resumes with the same tally.
package hunt

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"time"

	"qnemesis/internal/experiment/load"
	"qnemesis/internal/experiment/wrapped"
	"qnemesis/nemesis"
)

// maxWorkers is a server's default limit on open runs.
const maxWorkers = 1000

// Plan describes a hunt.
type Plan struct {
	// Command's Timeout may be Automatic.
	wrapped.Command
	// Campaign, if empty, is named after the command and its folder.
	Campaign  string
	Strategy  nemesis.Strategy
	FaultRate float64
	Seed      int64
	Vary      []Variable
	Workers   int
	// No run starts after Duration, or beyond Runs. With 0 there is no such limit.
	Duration time.Duration
	Runs     int
	// Keep is how many stores stay for each signature, and for each sort of error.
	Keep       int
	DropPasses bool
	// Data is the folder for the tally, and Fresh forgets an unfinished one.
	Data  string
	Fresh bool
	// Remote is the address of a server that isn't in Data, and BuiltIn says that a finding replays with no command.
	Remote  string
	BuiltIn bool
	// Virtual says that the test's time is simulated, so that a busy machine does it no harm.
	Virtual bool
	Meter   *load.Meter
	// Progress gets a line for each thing worth knowing.
	Progress io.Writer
}

// Automatic is a Timeout that follows how long the test's runs take.
const Automatic time.Duration = -1

// Validate reports what is wrong with the plan.
func (p Plan) Validate() error {
	switch {
	case p.Workers < 1 || p.Workers > maxWorkers:
		return fmt.Errorf("--workers must be from 1 to %d", maxWorkers)
	case p.Duration < 0 || p.Runs < 0:
		return errors.New("--duration and --runs can't be negative")
	case !(p.FaultRate >= 0) || math.IsInf(p.FaultRate, 0):
		return errors.New("the fault rate must be a positive number of faults per minute")
	case p.Keep < 1:
		return errors.New("--keep must be at least 1")
	case !slices.Contains(nemesis.Strategies(), p.Strategy):
		return fmt.Errorf("there is no strategy %q: choose from %v", p.Strategy, nemesis.Strategies())
	}
	commands, err := Commands(p.Args, p.Vary)
	for _, command := range commands {
		if _, err := exec.LookPath(wrapped.Settings{}.Fill(command)[0]); err != nil {
			return err
		}
	}
	return err
}
