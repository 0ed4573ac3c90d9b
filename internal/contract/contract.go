// Package contract holds what the last release promised, as listings in
// released/, and fails a test that finds one of the promises broken.
package contract

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

var release = flag.Bool("release", false, "rewrite the listings in internal/contract/released, if they are kept")

// Compare says how today's listing breaks the released one.
type Compare func(released, today string) (breaks []string)

// Keep fails the test if today's listing breaks the released one of that name.
// With -release it then stores today's, unless something broke.
func Keep(t testing.TB, name, today string, compare Compare) {
	t.Helper()
	keep(t, testneed.Repo("internal", "contract", "released", name), today, compare, *release)
}

// Released returns a released listing, or nothing if there is none of that name.
func Released(name string) string {
	return read(testneed.Repo("internal", "contract", "released", name))
}

func read(path string) string {
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		must.Do(err)
	}
	return string(text)
}

func keep(t testing.TB, path, today string, compare Compare, rewrite bool) {
	t.Helper()
	var breaks []string
	if released := read(path); released != "" {
		breaks = compare(released, today)
	} else if !rewrite {
		t.Errorf("%s is missing or empty", path)
	}
	if len(breaks) > 0 {
		t.Errorf("this breaks what was released, as listed in %s:\n\t%s\nKeep the old form working, and add the new one beside it.", path, strings.Join(breaks, "\n\t"))
	} else if rewrite {
		must.Do(os.WriteFile(path, []byte(today), 0o644))
	}
}

// KeepLines is Keep for a listing in which each line is a promise of its own.
func KeepLines(t testing.TB, name string, today []string) {
	t.Helper()
	Keep(t, name, strings.Join(slices.Compact(slices.Sorted(slices.Values(today))), "\n")+"\n", missingLines)
}

// missingLines takes what follows a line's colon for the part that may have changed.
func missingLines(released, today string) (breaks []string) {
	lines := strings.Split(today, "\n")
	for line := range strings.Lines(released) {
		if line = strings.TrimSpace(line); slices.Contains(lines, line) {
			continue
		}
		subject, was, _ := strings.Cut(line, ": ")
		change := "removed"
		for _, other := range lines {
			if is, found := strings.CutPrefix(other, subject+": "); found {
				change = "changed from " + was + " to " + is
			}
		}
		breaks = append(breaks, subject+": "+change)
	}
	return breaks
}
