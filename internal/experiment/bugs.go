package experiment

import (
	"fmt"
	"slices"
	"strings"
)

// The names that stand for sets of bugs, besides their classes.
const (
	NoBug   = "none"
	AllBugs = "all"
	heldOut = "held-out"
	tuning  = "tuning"
)

// Bug is something for trials to find.
type Bug struct {
	Name string
	// Class is empty on a target that doesn't class its bugs. Commas part several.
	Class   string
	HeldOut bool
	// System names the system that has the bug, if the target has one for each.
	System string
}

var correctSystem = Bug{Name: NoBug}

// groups names the sets that the bug is in.
func (b Bug) groups() []string {
	switch {
	case b.Class == "":
		return []string{AllBugs}
	case b.HeldOut:
		return append(b.classes(), heldOut, AllBugs)
	}
	return append(b.classes(), tuning, AllBugs)
}

func (b Bug) classes() []string {
	return strings.FieldsFunc(b.Class, func(r rune) bool { return r == ',' })
}

// groupsOf lists the sets that have any of the bugs: the classes first, and all of them last.
func groupsOf(bugs []Bug) (groups []string) {
	for _, bug := range bugs {
		groups = append(groups, filter(bug.classes(), func(class string) bool { return !slices.Contains(groups, class) })...)
	}
	for _, group := range []string{tuning, heldOut, AllBugs} {
		if len(named(bugs, group)) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// named returns the bug of that name, or those in that set.
func named(bugs []Bug, name string) []Bug {
	return filter(bugs, func(b Bug) bool { return b.Name == name || slices.Contains(b.groups(), name) })
}

// SelectBugs returns the bugs that any of the names stands for, in the catalogue's order.
func SelectBugs(catalogue []Bug, names []string) ([]Bug, error) {
	var chosen []Bug
	for _, name := range names {
		name = strings.TrimSpace(name)
		bugs := named(catalogue, name)
		if len(bugs) == 0 && name != NoBug {
			choices := append(collect(catalogue, func(b Bug) string { return b.Name }), groupsOf(catalogue)...)
			return nil, fmt.Errorf("there is no bug %q: choose from %s, %s", name, strings.Join(choices, ", "), NoBug)
		}
		chosen = append(chosen, bugs...)
	}
	return filter(catalogue, func(b Bug) bool { return slices.Contains(chosen, b) }), nil
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func collect[T, U any](all []T, of func(T) U) []U {
	out := make([]U, len(all))
	for i, item := range all {
		out[i] = of(item)
	}
	return out
}
