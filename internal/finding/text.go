package finding

import (
	"cmp"
	"fmt"
	"strings"

	"qnemesis/internal/finding/explain"
	"qnemesis/internal/protocol"
	"qnemesis/internal/terminal"
)

// Headline is a finding's explanation, or its summary if it was stored without one.
func Headline(f protocol.Finding) string { return cmp.Or(f.Explanation, f.Summary) }

// Text is a finding as the commands print it, with its explanation first.
func Text(f protocol.Finding) string {
	var text strings.Builder
	list := func(label string, items ...string) {
		for _, item := range items {
			if item != "" {
				fmt.Fprintf(&text, "  %-10s %s\n", label, terminal.OneLine(item))
				label = ""
			}
		}
	}
	fmt.Fprintf(&text, "finding  %s: %s\n", f.ID, terminal.OneLine(Headline(f)))
	list("summary", strings.TrimPrefix(f.Node+": "+f.Summary, ": "))
	if f.Count > 1 {
		list("count", fmt.Sprintf("the first of %d of its sort", f.Count))
	}
	list("ops", f.Blamed...)
	list("faults", f.InForce...)
	f.Logs = nearest(f.Logs, f.Time, shownLines)
	lines := LogLines(f)
	for i, line := range lines {
		lines[i] = explain.Shortened(line, shownOfLine)
	}
	list("logs", lines...)
	list("reproduce", f.Reproduce)
	return text.String()
}

// LogLines are a finding's, each after its time and its node.
func LogLines(f protocol.Finding) (lines []string) {
	for _, line := range f.Logs {
		lines = append(lines, fmt.Sprintf("%.3f s %s %s", line.Time.Seconds(), line.Node, line.Text))
	}
	return lines
}

// A terminal gets only so much of the logs. The page has more.
const shownLines, shownOfLine = 6, 180
