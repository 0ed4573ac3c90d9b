package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/timeline"
)

// shiVizHeader is the two patterns that ShiViz reads from the top of a file:
// one for an event, and one for the start of an execution.
const shiVizHeader = `(?<time>\S+) (?<host>\S+) (?<clock>\{\S*\}) (?<event>.*)
=== (?<trace>.*) ===
`

// WriteShiViz writes a subject's traces as a log for ShiViz, each as one execution.
func WriteShiViz(w io.Writer, db *store.Store, subject Subject) error {
	var all []nemesis.Trace
	var damage []error
	for _, run := range subject.Runs {
		traces, err := db.Traces(run.ID)
		if isDamage(err) {
			damage = append(damage, err)
		} else if err != nil {
			return err
		}
		for _, trace := range traces {
			// ShiViz refuses an execution that is empty, or named like another.
			if len(trace.Events) > 0 && (subject.Finding == "" || subject.Finding == trace.Finding) {
				trace.Finding = cmp.Or(trace.Finding, "end of "+run.ID)
				all = append(all, trace)
			}
		}
	}
	if len(all) == 0 && len(damage) > 0 {
		return errors.Join(damage...)
	}
	if len(all) == 0 {
		return fmt.Errorf("%w: no events are stored for %s; they are stored after a finding, and when a run ends", ErrNothing, subject.Name)
	}
	for _, err := range damage {
		subject.leaveOut(err.Error())
	}
	_, err := io.WriteString(w, shiVizLog(all))
	return err
}

func shiVizLog(traces []nemesis.Trace) string {
	var log strings.Builder
	log.WriteString(shiVizHeader)
	for _, trace := range traces {
		fmt.Fprintf(&log, "=== %s ===\n", cmp.Or(trace.Finding, "end of the run"))
		var nodes []string
		for _, event := range trace.Events {
			intern(&nodes, event.Node)
		}
		hosts := hostNames(nodes)
		var clocks timeline.Carrier[timeline.Clock]
		for _, event := range trace.Events {
			node := slices.Index(nodes, event.Node)
			clock := clocks.Visit(timeline.VectorClocks{}, timeline.Event{Node: int32(node), Send: event.Send, Recv: event.Recv})
			fmt.Fprintf(&log, "%.6f %s %s %s\n", event.Time.Seconds(), hosts[node], clockText(clock, hosts), oneLine(event.Kind))
		}
	}
	return log.String()
}

// clockText leaves out zeros, which ShiViz takes for out of bounds.
func clockText(clock timeline.Clock, hosts []string) string {
	var counts []string
	for node, count := range clock {
		if count > 0 {
			counts = append(counts, fmt.Sprintf("%q:%d", hosts[node], count))
		}
	}
	return "{" + strings.Join(counts, ",") + "}"
}

// hostNames gives nodes names that are distinct, and single words that need no escaping.
func hostNames(nodes []string) (hosts []string) {
	for _, node := range nodes {
		host := strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-.:", r) {
				return r
			}
			return '_'
		}, node)
		for host == "" || slices.Contains(hosts, host) {
			host += "_"
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// oneLine also replaces angle brackets, so that no viewer can take a name for markup.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '<':
			return '‹'
		case r == '>':
			return '›'
		case !unicode.IsPrint(r):
			return '_'
		}
		return r
	}, text)
}
