package timeline

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// execution is a real causal history: each receive comes after its send in the slice.
type execution struct {
	nodes  int
	events []Event
}

func drawExecution(t *rapid.T) execution {
	x := execution{nodes: rapid.IntRange(1, 5).Draw(t, "nodes")}
	skews := rapid.SliceOfN(rapid.Int64Range(0, int64(Skew)-1), x.nodes, x.nodes).Draw(t, "skews")
	var sent []uint64
	for i := range rapid.IntRange(0, 80).Draw(t, "events") {
		node := rapid.IntRange(0, x.nodes-1).Draw(t, "node")
		event := Event{
			Time: time.Duration(i)*10*time.Millisecond + time.Duration(skews[node]),
			Node: int32(node), Kind: Kind(rapid.SampledFrom([]int{0, 1, 2, 3, 64, 70}).Draw(t, "kind")),
		}
		if len(sent) > 0 && rapid.Bool().Draw(t, "receives") {
			event.Recv = rapid.SampledFrom(sent).Draw(t, "message")
		}
		if rapid.Bool().Draw(t, "sends") {
			event.Send = uint64(1000 + i)
			sent = append(sent, event.Send)
		}
		x.events = append(x.events, event)
	}
	return x
}

// closure is the naive happens-before: closure[j][i] says that event i is before event j.
func (x execution) closure() [][]bool {
	before := make([][]bool, len(x.events))
	for j, later := range x.events {
		before[j] = make([]bool, len(x.events))
		for i, earlier := range x.events[:j] {
			if earlier.Node == later.Node || later.Recv != 0 && later.Recv == earlier.Send {
				before[j][i] = true
				for k, also := range before[i] {
					before[j][k] = before[j][k] || also
				}
			}
		}
	}
	return before
}

func (x execution) on(node int) []Event {
	return slices.DeleteFunc(slices.Clone(x.events), func(e Event) bool { return int(e.Node) != node })
}

// release feeds the nodes' events in batches of any size and order, advancing as far as all have come.
func (x execution) release(t *rapid.T, visit func(Event)) *Timeline {
	line, left := New(x.nodes), map[int][]Event{}
	for node := range x.nodes {
		if events := x.on(node); len(events) > 0 {
			left[node] = events
		}
	}
	for len(left) > 0 {
		node := rapid.SampledFrom(slices.Sorted(maps.Keys(left))).Draw(t, "sender")
		size := rapid.IntRange(1, len(left[node])).Draw(t, "batch")
		line.Add(node, left[node][:size])
		if left[node] = left[node][size:]; len(left[node]) == 0 {
			delete(left, node)
		}
		through := time.Hour
		for _, events := range left {
			through = min(through, events[0].Time-1)
		}
		line.Advance(through, visit)
	}
	line.Advance(End, visit)
	return line
}

type pair struct {
	before, after Kind
	cross         bool
}

func pairsOf(summary *Summary) map[pair]bool {
	pairs := map[pair]bool{}
	for after := range summary.Kinds.All() {
		for before := range summary.Same[after].All() {
			pairs[pair{before, after, false}] = true
		}
		for before := range summary.Cross[after].All() {
			pairs[pair{before, after, true}] = true
		}
	}
	return pairs
}

func numberedKinds(n int) *Kinds {
	var kinds Kinds
	for i := range n {
		kinds.Intern(fmt.Sprint("kind ", i))
	}
	return &kinds
}

func TestSummaryIsTheTransitiveClosure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := drawExecution(t)
		want := map[pair]bool{}
		for j, row := range x.closure() {
			for i, before := range row {
				if before {
					want[pair{x.events[i].Kind, x.events[j].Kind, x.events[i].Node != x.events[j].Node}] = true
				}
			}
		}
		var summariser Summariser
		summariser.Visit(Event{Kind: 9})
		summariser.Visit(Event{Kind: 1})
		summariser.Reset()
		line := x.release(t, summariser.Visit)
		if got := pairsOf(summariser.Summary()); !maps.Equal(got, want) {
			t.Fatalf("pairs are %v, want %v", got, want)
		}
		if counts := line.Counts(); counts.Unmatched != 0 || line.Waiting() != 0 {
			t.Fatalf("%+v with %d waiting", counts, line.Waiting())
		}
	})
}

func TestVectorClocksAreTheTransitiveClosure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := drawExecution(t)
		var carrier Carrier[Clock]
		clocks := make([]Clock, len(x.events))
		x.release(t, func(event Event) {
			i := slices.IndexFunc(x.events, func(e Event) bool { return e.Time == event.Time && e.Node == event.Node })
			clocks[i] = carrier.Visit(VectorClocks{}, event)
		})
		for j, row := range x.closure() {
			for i, before := range row {
				if i != j && clocks[j].Covers(clocks[i]) != before {
					t.Fatalf("event %d before %d is %v, but their clocks are %v and %v", i, j, before, clocks[i], clocks[j])
				}
			}
		}
	})
}

func TestRenamingNodesKeepsTheSignature(t *testing.T) {
	kinds := numberedKinds(71)
	rapid.Check(t, func(t *rapid.T) {
		x := drawExecution(t)
		names := rapid.Permutation([]int32{0, 1, 2, 3, 4}[:x.nodes]).Draw(t, "names")
		renamed := execution{x.nodes, slices.Clone(x.events)}
		for i := range renamed.events {
			renamed.events[i].Node = names[renamed.events[i].Node]
		}
		var first, second Summariser
		x.release(t, first.Visit)
		renamed.release(t, second.Visit)
		if first.Summary().Sign(kinds) != second.Summary().Sign(kinds) {
			t.Fatal("the signatures differ")
		}
	})
}

func TestLostBatchesLeaveAClosedPrefix(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := drawExecution(t)
		x.events = slices.DeleteFunc(x.events, func(Event) bool { return rapid.IntRange(0, 3).Draw(t, "lost") == 0 })
		var wantUnmatched int64
		for _, event := range x.events {
			if event.Recv != 0 && !slices.ContainsFunc(x.events, func(e Event) bool { return e.Send == event.Recv }) {
				wantUnmatched++
			}
		}
		var released int
		var lastSend uint64
		line := x.release(t, func(event Event) {
			if event.Recv > lastSend {
				t.Fatalf("message %d was received before it was sent", event.Recv)
			}
			released, lastSend = released+1, max(lastSend, event.Send)
		})
		if released != len(x.events) || line.Counts().Unmatched != wantUnmatched {
			t.Fatalf("released %d of %d with %+v, want %d unmatched", released, len(x.events), line.Counts(), wantUnmatched)
		}
	})
}

func TestACycleOfMessagesDoesNotStall(t *testing.T) {
	line, released := New(2), 0
	line.Add(0, []Event{{Time: 1, Recv: 2}, {Time: 2, Send: 1}})
	line.Add(1, []Event{{Time: 1, Recv: 1}, {Time: 2, Send: 2}})
	line.Advance(time.Second, func(Event) { released++ })
	if want := (Counts{Matched: 1, Unmatched: 1}); released != 4 || line.Counts() != want {
		t.Errorf("released %d with %+v, want 4 with %+v", released, line.Counts(), want)
	}
}

func TestLateAndUnsortedEventsAreKept(t *testing.T) {
	line := New(1)
	var times []time.Duration
	visit := func(event Event) { times = append(times, event.Time) }
	line.Add(0, []Event{{Time: 30}, {Time: 10}, {Time: 50}})
	line.Advance(20, visit)
	line.Add(0, []Event{{Time: 40}, {Time: 5}})
	line.Advance(End, visit)
	if want := []time.Duration{10, 5, 30, 40, 50}; !slices.Equal(times, want) || line.Counts().Late != 1 {
		t.Errorf("released %v with %+v, want %v with one late", times, line.Counts(), want)
	}
}

func TestBatchesAreAdmittedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var batches Batches
		seen, highest := map[int64]bool{}, int64(-1)
		for _, number := range rapid.SliceOf(rapid.Int64Range(0, 12)).Draw(t, "numbers") {
			if batches.Admit(number) == seen[number] {
				t.Fatalf("batch %d, seen %v", number, seen[number])
			}
			seen[number], highest = true, max(highest, number)
			if batches.Whole() != (int64(len(seen)) == highest+1) {
				t.Fatalf("whole is %v after %v", batches.Whole(), seen)
			}
		}
	})
}

func TestKindsPastTheLimitShareOne(t *testing.T) {
	kinds := numberedKinds(MaxKinds + 10)
	if kinds.Intern("one more") != Overflow || kinds.Intern("kind 7") != 7 {
		t.Error("a new kind should overflow, and an old one keep its number")
	}
}
