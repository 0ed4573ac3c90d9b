package experiment

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"qnemesis/nemesis"
)

// Arm is one side of a comparison: a strategy, or a variant of adaptive.
type Arm struct {
	// Name is as the user wrote it. A repeat gets a number, as in random-2.
	Name     string
	Strategy nemesis.Strategy
	Without  []nemesis.Part
	// Warm campaigns have learned for a budget on the correct system before a trial starts.
	Warm bool
	// NoAgent leaves a strategy with only the history to go by.
	NoAgent bool `json:",omitempty"`
	// Workers, if set, is how many simulated clusters share a trial's budget: in one campaign, or Apart in one each.
	Workers int  `json:",omitempty"`
	Apart   bool `json:",omitempty"`
}

const maxWorkers = 200

var crewSuffix = regexp.MustCompile(`-x([1-9][0-9]*)(-apart)?$`)

// ParseArms reads names such as random, adaptive-no-triggers-no-pace and adaptive-warm.
func ParseArms(names []string) ([]Arm, error) {
	if len(names) == 0 {
		return nil, errors.New("there is no strategy to compare")
	}
	arms, seen := make([]Arm, len(names)), map[string]int{}
	for i, name := range names {
		name = strings.TrimSpace(name)
		arm, ok := parseArm(name)
		if !ok {
			return nil, fmt.Errorf("unknown strategy %q: choose from %v, adaptive-no-agent, adaptive-warm, adaptive-x8, adaptive-x8-apart, or adaptive-no-PART with a PART from %v",
				name, nemesis.Strategies(), nemesis.Parts())
		}
		if seen[name]++; seen[name] > 1 {
			arm.Name = fmt.Sprint(name, "-", seen[name])
		}
		arms[i] = arm
	}
	return arms, nil
}

func parseArm(name string) (Arm, bool) {
	if crew := crewSuffix.FindStringSubmatch(name); crew != nil {
		arm, ok := parseArm(strings.TrimSuffix(name, crew[0]))
		workers, err := strconv.Atoi(crew[1])
		ok = ok && err == nil && workers <= maxWorkers && arm.Workers == 0 && !arm.Warm
		arm.Name, arm.Workers, arm.Apart = name, workers, crew[2] != ""
		return arm, ok
	}
	if slices.Contains(nemesis.Strategies(), nemesis.Strategy(name)) {
		return Arm{Name: name, Strategy: nemesis.Strategy(name)}, true
	}
	arm := Arm{Name: name, Strategy: nemesis.Adaptive}
	rest, ok := strings.CutPrefix(name+"-", "adaptive-")
	for ok && rest != "" {
		if after, warm := strings.CutPrefix(rest, "warm-"); warm {
			arm.Warm, rest = true, after
			continue
		}
		if after, without := strings.CutPrefix(rest, "no-agent-"); without {
			arm.NoAgent, rest = true, after
			continue
		}
		var part string
		rest, ok = strings.CutPrefix(rest, "no-")
		part, rest, _ = strings.Cut(rest, "-")
		arm.Without = append(arm.Without, nemesis.Part(part))
		ok = ok && slices.Contains(nemesis.Parts(), nemesis.Part(part))
	}
	return arm, ok
}

// readsEvents reports whether the arm's choices depend on agents. The others' hunts come out the same without them, at less cost.
func (a Arm) readsEvents() bool {
	return !a.NoAgent && !a.Strategy.Watches() && a.Strategy != nemesis.Random
}

// matched reports whether the arm keeps to a given fault rate.
func (a Arm) matched() bool {
	return a.Strategy == nemesis.Random || a.Strategy == nemesis.JepsenMatched
}
