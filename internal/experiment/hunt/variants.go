package hunt

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"qnemesis/internal/experiment/wrapped"
)

const (
	maxVariants = 1000
	// findingWorth is how many new states a new signature counts for.
	findingWorth = 50
	// memory is the weight that a variant's past keeps at each run.
	memory = 0.6
	// staleShare is the time that a variant with nothing new gets, against 1 more for the one with most.
	// Bugs need luck as well as novelty, so none is given up.
	staleShare = 0.15

	// A variant is set aside after mostAlike failures of one shape with no verdict ever, or mostInARow of any.
	mostAlike  = 5
	mostInARow = 20

	// An automatic timeout is firstTimeout until a run has had a verdict, then timeoutFactor times the longest.
	firstTimeout  = 30 * time.Minute
	leastTimeout  = 10 * time.Minute
	timeoutFactor = 5
)

// Variable is a name in a command, and the values that take turns in its place.
type Variable struct {
	Name   string
	Values []string
}

var variableName = regexp.MustCompile(`^[\w-]+$`)

// ParseVariable reads NAME=a,b,c. A value's own comma is written \, instead.
func ParseVariable(text string) (Variable, error) {
	name, values, _ := strings.Cut(text, "=")
	if !variableName.MatchString(name) || values == "" {
		return Variable{}, fmt.Errorf("--vary %s: write NAME=a,b,c", text)
	}
	// No argument can hold a NUL.
	return Variable{name, strings.Split(strings.NewReplacer(`\,`, ",", ",", "\x00").Replace(values), "\x00")}, nil
}

// variant is the command with one value for each variable, and how it has done.
type variant struct {
	name string
	args []string

	started, runs, errors, newStates int
	spent, longest                   time.Duration
	// novelty and seconds are sums over its runs, in which older ones fade.
	novelty, seconds, weight float64
	// failures counts those since its last verdict, and alike the latest of them that have one shape.
	failures, alike int
	failure         *failure
}

func variantsOf(args []string, variables []Variable) ([]*variant, error) {
	settings := [][]string{nil}
	taken := []string{wrapped.WorkerMark, wrapped.SeedMark, wrapped.CampaignMark, wrapped.URLMark}
	for _, variable := range variables {
		mark := "{" + variable.Name + "}"
		switch {
		case slices.Contains(taken, mark):
			return nil, fmt.Errorf("--vary %s: %s has a meaning already", variable.Name, mark)
		case !slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, mark) }):
			return nil, fmt.Errorf("--vary %s: the command has no %s", variable.Name, mark)
		case len(settings)*len(variable.Values) > maxVariants:
			return nil, fmt.Errorf("--vary makes over %d combinations", maxVariants)
		case len(slices.Compact(slices.Sorted(slices.Values(variable.Values)))) < len(variable.Values):
			return nil, fmt.Errorf("--vary %s repeats a value", variable.Name)
		}
		var longer [][]string
		for _, setting := range settings {
			for _, value := range variable.Values {
				longer = append(longer, slices.Concat(setting, []string{mark, value}))
			}
		}
		settings, taken = longer, append(taken, mark)
	}
	var variants []*variant
	for _, setting := range settings {
		var words []string
		for pair := range slices.Chunk(setting, 2) {
			words = append(words, strings.Trim(pair[0], "{}")+"="+pair[1])
		}
		variants = append(variants, &variant{name: strings.Join(words, " "), args: wrapped.Replaced(args, setting...)})
	}
	return variants, nil
}

// Commands returns a command with each setting of the variables.
func Commands(args []string, variables []Variable) (commands [][]string, err error) {
	variants, err := variantsOf(args, variables)
	for _, v := range variants {
		commands = append(commands, v.args)
	}
	return commands, err
}

func (v *variant) note(r record, newSignatures int) {
	v.spent, v.newStates = v.spent+r.Took, v.newStates+r.NewStates
	if r.Verdict == interrupted {
		return
	}
	v.novelty = memory*v.novelty + float64(r.NewStates+findingWorth*newSignatures)
	v.seconds = memory*v.seconds + max(r.Took, time.Millisecond).Seconds()
	v.weight = memory*v.weight + 1
	if r.Failure == nil {
		v.runs, v.longest, v.failures, v.alike = v.runs+1, max(v.longest, r.Took), 0, 0
		return
	}
	if v.failure == nil || wrapped.Shape(v.failure.Message) != wrapped.Shape(r.Failure.Message) {
		v.alike = 0
	}
	v.errors, v.failures, v.alike, v.failure = v.errors+1, v.failures+1, v.alike+1, r.Failure
}

func (v *variant) broken() bool {
	return v.runs == 0 && v.alike >= mostAlike || v.failures >= mostInARow
}

func (v *variant) timeout() time.Duration {
	if v.runs == 0 {
		return firstTimeout
	}
	return max(leastTimeout, timeoutFactor*v.longest).Round(time.Second)
}

// choose tries each variant, and then shares the time by how much that is new each has shown lately.
// It returns nil if all are broken.
func choose(variants []*variant, chance *rand.Rand) *variant {
	variants = slices.DeleteFunc(slices.Clone(variants), (*variant).broken)
	if len(variants) == 0 {
		return nil
	}
	chance.Shuffle(len(variants), func(i, j int) { variants[i], variants[j] = variants[j], variants[i] })
	least := slices.MinFunc(variants, func(a, b *variant) int { return a.started - b.started })
	known := slices.DeleteFunc(variants, func(v *variant) bool { return v.weight == 0 })
	if least.started == 0 || len(known) == 0 {
		return least
	}
	best := 0.0
	for _, v := range known {
		best = max(best, v.novelty/v.seconds)
	}
	// In a race of exponential times, each wins in proportion to its rate. Longer runs are chosen less often.
	var winner *variant
	soonest := 0.0
	for _, v := range known {
		share := staleShare
		if best > 0 {
			share += v.novelty / v.seconds / best
		}
		if at := chance.ExpFloat64() * v.seconds / v.weight / share; winner == nil || at < soonest {
			winner, soonest = v, at
		}
	}
	return winner
}
