package report

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/nemesis"
)

func TestShiVizLog(t *testing.T) {
	got := shiVizLog([]nemesis.Trace{{Finding: "run.1", Events: []nemesis.TraceEvent{
		{Time: time.Second, Node: "n 2", Kind: "vote", Send: 1},
		{Time: 2 * time.Second, Node: "n1", Kind: "<b>\ntick"},
		{Time: 2500 * time.Millisecond, Node: "n1", Kind: "got vote", Recv: 1},
	}}})
	want := shiVizHeader + `=== run.1 ===
1.000000 n_2 {"n_2":1} vote
2.000000 n1 {"n1":1} ‹b›_tick
2.500000 n1 {"n_2":1,"n1":2} got vote
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// Whatever the names, each event is a line that the header's pattern reads, and
// its clock counts exactly the events that happened before it.
func TestShiVizClocks(t *testing.T) {
	pattern := regexp.MustCompile("^" + strings.Split(shiVizHeader, "\n")[0] + "$")
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfNDistinct(rapid.String(), 1, 4, rapid.ID).Draw(t, "nodes")
		var trace nemesis.Trace
		var senders []int
		var pasts []map[int]bool
		for i := range rapid.IntRange(1, 30).Draw(t, "events") {
			event := nemesis.TraceEvent{Node: rapid.SampledFrom(nodes).Draw(t, "node"), Kind: rapid.String().Draw(t, "kind")}
			event.Recv = uint64(rapid.IntRange(0, len(senders)).Draw(t, "recv"))
			past := map[int]bool{i: true}
			for j, earlier := range trace.Events {
				if earlier.Node == event.Node || event.Recv != 0 && senders[event.Recv-1] == j {
					maps.Copy(past, pasts[j])
				}
			}
			if rapid.Bool().Draw(t, "sends") {
				senders = append(senders, i)
				event.Send = uint64(len(senders))
			}
			trace.Events, pasts = append(trace.Events, event), append(pasts, past)
		}
		lines := strings.Split(strings.TrimSuffix(shiVizLog([]nemesis.Trace{trace}), "\n"), "\n")[3:]
		if len(lines) != len(trace.Events) {
			t.Fatalf("%d lines for %d events", len(lines), len(trace.Events))
		}
		var hosts []string
		for i, line := range lines {
			fields, got, want := pattern.FindStringSubmatch(line), map[string]int{}, map[string]int{}
			if fields == nil || json.Unmarshal([]byte(fields[3]), &got) != nil {
				t.Fatalf("ShiViz couldn't read %q", line)
			}
			hosts = append(hosts, fields[2])
			for j := range pasts[i] {
				want[hosts[j]]++
			}
			if !maps.Equal(got, want) {
				t.Fatalf("%q: want the clock %v", line, want)
			}
		}
	})
}
