package bench

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// String says how a play went, in a line or a few.
func (p Play) String() string {
	outcome := "didn't show"
	if p.Showed {
		outcome = "showed"
	} else if p.Unjudged != "" {
		outcome = "proves nothing"
	}
	lines := []string{fmt.Sprintf("%s, replay %d: %s (%s)", p.Bug, p.Number, outcome, cmp.Or(p.Store, p.Data))}
	if p.Unjudged != "" {
		lines = append(lines, p.Unjudged)
	}
	for _, signature := range p.Others {
		lines = append(lines, "another finding: "+signature)
	}
	return strings.Join(append(lines, p.Departures...), "\n  ")
}

// WriteTally counts a batch's plays, which come bug by bug.
func WriteTally(out io.Writer, plays []Play, times int) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "bug\tshowed\tproved nothing\thad another finding")
	for own := range slices.Chunk(plays, times) {
		count := func(holds func(Play) bool) int {
			return len(own) - len(slices.DeleteFunc(slices.Clone(own), holds))
		}
		fmt.Fprintf(table, "%s\t%d of %d\t%d\t%d\n", own[0].Bug, count(func(p Play) bool { return p.Showed }), len(own),
			count(func(p Play) bool { return p.Unjudged != "" }), count(func(p Play) bool { return len(p.Others) > 0 }))
	}
	return table.Flush()
}
