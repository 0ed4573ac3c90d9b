package finding

import (
	"regexp"
	"slices"
	"strings"

	"qnemesis/internal/finding/crashlog"
)

// anomalies begins a checker's names for what it found, such as G1c, whose digits are no particulars.
const anomalies = " rejected the history: "

// Signature is what a finding has in common with its repeats.
func Signature(kind, summary string) string {
	if kind == Crash {
		summary = crashlog.Headline(summary)
	}
	if checker, names, found := strings.Cut(summary, anomalies); found && kind == Checker {
		return kind + ": " + generalised(checker) + anomalies + strings.Join(anomalyNames(names), ", ")
	}
	return kind + ": " + generalised(summary)
}

var anomalyName = regexp.MustCompile(`^[\pL][\pL\d?-]*$`)

// anomalyNames generalises whatever else a client has put in the list.
func anomalyNames(list string) []string {
	names := strings.Split(list, ", ")
	for i, name := range names {
		if !anomalyName.MatchString(name) {
			names[i] = generalised(name)
		}
	}
	return names
}

// Matches reports whether a finding's signature is the one that a schedule was saved with.
// The first release named no anomaly, and left a crash's line as it was logged.
func Matches(found, saved string) bool {
	if summary, isCrash := strings.CutPrefix(saved, Crash+": "); isCrash && found == Signature(Crash, summary) {
		return true
	}
	return sameCycles(found) == sameCycles(saved) || strings.HasSuffix(saved+": ", anomalies) && strings.HasPrefix(found, saved+": ")
}

// antiDependencies are Elle's names for a cycle that has some. How many it has, and where, is luck.
var antiDependencies = regexp.MustCompile(`\b(G-single|G-nonadjacent|G2)\b`)

func sameCycles(signature string) string {
	checker, list, named := strings.Cut(signature, anomalies)
	if !named {
		return signature
	}
	names := strings.Split(antiDependencies.ReplaceAllString(list, "G2"), ", ")
	slices.Sort(names)
	return checker + anomalies + strings.Join(slices.Compact(names), ", ")
}

// particulars are the parts of a message that differ between repeats: numbers, addresses and ids.
var particulars = regexp.MustCompile(`(\+?0x)?[0-9a-fA-F]*[0-9][0-9a-fA-F]*`)

// generalised keeps offsets such as +0x7904, which are all that tells crashes apart in a stripped binary.
func generalised(summary string) string {
	return particulars.ReplaceAllStringFunc(summary, func(number string) string {
		if strings.HasPrefix(number, "+") {
			return number
		}
		return "N"
	})
}
