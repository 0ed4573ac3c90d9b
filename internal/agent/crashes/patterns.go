// Package crashes reports panics, failed assertions and sanitizer reports in
// logs, and deaths of the watched process. It reports them all: whether one
// is a finding depends on the history, which only the server has.
package crashes

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"qnemesis/nemesis"
)

// pattern recognises the first line of a crash.
type pattern struct {
	kind string
	// hint is in every line that matches, and is much cheaper to look for.
	hint    string
	matches *regexp.Regexp
	builtIn bool
}

func builtIn(kind, hint, expression string) pattern {
	return pattern{kind: kind, hint: hint, matches: regexp.MustCompile(expression), builtIn: true}
}

// builtIns match what runtimes print, not words such as "fatal" or "error",
// which a healthy system logs under faults.
func builtIns() []pattern {
	return []pattern{
		builtIn("sanitizer", "Sanitizer", `(ERROR|WARNING): \w+Sanitizer: `),
		builtIn("sanitizer", "runtime error: ", `^\S+:\d+:\d+: runtime error: `),
		builtIn("sanitizer", "DATA RACE", `^WARNING: DATA RACE`),
		builtIn("assertion", "Assertion", "Assertion [`'‘].*['’] failed|Assertion failed: "),
		builtIn("assertion", "ASSERTION FAILED", `=== ASSERTION FAILED`),
		builtIn("assertion", "Check failed: ", `^F\d{4}.*\] Check failed: `),
		builtIn("assertion", "AssertionError", `^(Exception in thread ".*" )?java\.lang\.AssertionError`),
		builtIn("panic", "panic", `^panic: |"level":\s*"d?panic"|^thread '.*'( \(\d+\))? panicked at `),
		builtIn("panic", "fatal error", `^fatal error: |^# A fatal error has been detected by the Java`),
		builtIn("panic", "PANIC:  ", `(^|\s)PANIC:  `),
		builtIn("panic", "terminate called ", `^terminate called `),
		builtIn("panic", "crashed by signal", `crashed by signal: \d+`),
		builtIn("panic", `Exception in thread "main"`, `^Exception in thread "main"`),
	}
}

// Rules says which lines are crashes.
type Rules struct {
	patterns []pattern
	silence  []*regexp.Regexp
}

// NewRules adds a user's regular expressions, by kind, to the built-in ones.
// A crash with a line that matches one of silence is not reported.
func NewRules(added map[string]string, silence []string) (Rules, error) {
	var rules Rules
	for _, kind := range slices.Sorted(maps.Keys(added)) {
		if kind == "" || kind == nemesis.Exit {
			return Rules{}, fmt.Errorf("crash pattern %q needs a name other than %q", added[kind], kind)
		}
		matches, err := compile(added[kind])
		if err != nil {
			return Rules{}, fmt.Errorf("crash pattern %s: %w", kind, err)
		}
		rules.patterns = append(rules.patterns, pattern{kind: kind, matches: matches})
	}
	rules.patterns = append(rules.patterns, builtIns()...)
	for _, expression := range silence {
		matches, err := compile(expression)
		if err != nil {
			return Rules{}, fmt.Errorf("silence: %w", err)
		}
		rules.silence = append(rules.silence, matches)
	}
	return rules, nil
}

func compile(expression string) (*regexp.Regexp, error) {
	matches, err := regexp.Compile(expression)
	if err == nil && matches.MatchString("") {
		return nil, fmt.Errorf("%q matches even an empty line", expression)
	}
	return matches, err
}

func (r Rules) match(line string) (pattern, bool) {
	for _, p := range r.patterns {
		if strings.Contains(line, p.hint) && p.matches.MatchString(line) {
			return p, true
		}
	}
	return pattern{}, false
}

func (r Rules) silences(lines ...string) bool {
	return slices.ContainsFunc(r.silence, func(silence *regexp.Regexp) bool {
		return slices.ContainsFunc(lines, silence.MatchString)
	})
}
