package experiment

import (
	"errors"
	"fmt"
	"slices"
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
}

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
			return nil, fmt.Errorf("unknown strategy %q: choose from %v, adaptive-warm, or adaptive-no-PART with a PART from %v",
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
		var part string
		rest, ok = strings.CutPrefix(rest, "no-")
		part, rest, _ = strings.Cut(rest, "-")
		arm.Without = append(arm.Without, nemesis.Part(part))
		ok = ok && slices.Contains(nemesis.Parts(), nemesis.Part(part))
	}
	return arm, ok
}

// matched reports whether the arm keeps to a given fault rate.
func (a Arm) matched() bool {
	return a.Strategy == nemesis.Random || a.Strategy == nemesis.JepsenMatched
}
