package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// mostAttempts is how many failures in a row lose a trial.
	mostAttempts = 3
	// mostLost is how many trials in a row can be lost before a comparison stops, if each arm has had its turn.
	mostLost = 3
)

// errUnfinished marks a trial that was never run, or was cut short.
var errUnfinished = errors.New("the trial didn't finish")

// Losses are what went wrong with a strategy's trials.
type Losses struct {
	// Runs died before their checker, and Trials were given up after several such in a row.
	Runs   int `json:"runs"`
	Trials int `json:"trials"`
	// Example is the message of the first.
	Example string `json:"example,omitempty"`
}

func headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func lossesOf(arm Arm, all []finished) (losses Losses) {
	for _, f := range all {
		if f.Arm.Name != arm.Name {
			continue
		}
		if losses.Runs += len(f.Failures); len(f.Failures) > 0 {
			losses.Example = cmp.Or(losses.Example, f.Failures[0])
		}
		if f.err != nil {
			losses.Trials++
			losses.Example = cmp.Or(losses.Example, headline(f.err))
		}
	}
	return losses
}

func (r *Results) lossWarnings() (warnings []string) {
	if !slices.ContainsFunc(r.Arms(), func(arm *ArmResult) bool { return arm.Lost != Losses{} }) {
		return nil
	}
	for _, arm := range r.Arms() {
		warning := fmt.Sprintf("%s lost %d of its trials, and %d of its runs died.", arm.Name, arm.Lost.Trials, arm.Lost.Runs)
		if arm.Lost.Example != "" {
			warning += " The first: " + arm.Lost.Example
		}
		warnings = append(warnings, warning)
	}
	return append(warnings, "Lost trials are left out. If a strategy's own faults make runs die, that biases the comparison.")
}
