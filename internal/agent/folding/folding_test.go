package folding

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/internal/protocol"
)

// node takes a function whose name is in capitals for a deed, and ranks a short name first.
type node struct {
	Folder
	now   time.Duration
	folds []protocol.Fold
}

// burst makes calls a moment apart, after a rest, and returns the events.
func (n *node) burst(rest time.Duration, kinds string) string {
	var events []string
	n.now += rest
	for kind := range strings.FieldsSeq(kinds) {
		function := Function{Kind: kind, Rank: len(kind), Deed: kind == strings.ToUpper(kind)}
		if !function.Deed {
			function.Rank += 100
		}
		n.Add(function)
		if n.now += time.Microsecond; n.Call(Call{kind, n.now}) {
			events = append(events, kind)
		}
	}
	late, folds := n.Take(n.now + 2*gap)
	for _, call := range late {
		events = append(events, call.Kind)
	}
	n.folds = append(n.folds, folds...)
	return strings.Join(events, " ")
}

func TestWhatRunsTogetherIsOneEvent(t *testing.T) {
	var n node
	for i, step := range []struct{ calls, want string }{
		{"open RESTART FOLLOWING format", "RESTART"},
		{"open RESTART FOLLOWING format", "RESTART"},
		{"format FOLLOWING", "FOLLOWING"},
		{"open RESTART FOLLOWING format", "RESTART FOLLOWING"},
		{"dial retry", "dial"},
		{"dial retry format once", "dial"},
		{"dial a bb ccc dddd", "dial a"},
	} {
		if got := n.burst(time.Second, step.calls); got != step.want {
			t.Errorf("burst %d gave %q, want %q", i, got, step.want)
		}
	}
	if !n.Dropped("format") || n.Dropped("open") {
		t.Errorf("only the helper of several events should be dropped: %v", n.folds)
	}
}

func TestWhatIsHotIsDroppedWheneverItGetsSo(t *testing.T) {
	var n node
	for range 100 {
		n.burst(time.Second, "SNAP")
	}
	for range 200 {
		n.burst(100*time.Millisecond, "tick")
	}
	if !n.Dropped("tick") || n.Dropped("SNAP") {
		t.Fatalf("got %v", n.folds)
	}
	if n.burst(time.Second, strings.Repeat("SNAP ", 100)); !n.Dropped("SNAP") || n.burst(time.Minute, "SNAP tick") != "" {
		t.Errorf("a loop was not dropped: %v", n.folds)
	}
}

func TestALaterRunDecidesNothingAgain(t *testing.T) {
	bursts := []string{"open RESTART FOLLOWING", "FOLLOWING vote", strings.Repeat("loop ", 70), "dial retry"}
	var first, second node
	for _, calls := range slices.Repeat(bursts, 2) {
		first.burst(time.Second, calls)
	}
	second.Learn(first.folds)
	for _, calls := range slices.Backward(bursts) {
		if got, want := second.burst(time.Second, calls), first.burst(time.Second, calls); got != want || second.folds != nil {
			t.Errorf("%q gave %q, want %q; it decided %v", calls, got, want, second.folds)
		}
	}
}

func TestPlainNamesLeaveRoomForDeeds(t *testing.T) {
	var n node
	for i := range 2 * maxEvents {
		n.burst(time.Second, fmt.Sprint("plain", i))
	}
	if n.events != maxPlainEvents || n.burst(time.Second, "ELECT") != "ELECT" {
		t.Errorf("there are %d events", n.events)
	}
}

func TestNodesThatShareTheirFoldsAgree(t *testing.T) {
	kinds := strings.Fields("A BB CCC d ee fff g hh iii")
	rapid.Check(t, func(t *rapid.T) {
		nodes := []*node{{}, {}}
		for range 30 {
			calls := rapid.SliceOfN(rapid.SampledFrom(kinds), 1, 40).Draw(t, "calls")
			rest := time.Duration(rapid.IntRange(50, 2000).Draw(t, "rest")) * time.Millisecond
			rapid.SampledFrom(nodes).Draw(t, "node").burst(rest, strings.Join(calls, " "))
		}
		shared := slices.Concat(nodes[0].folds, nodes[1].folds)
		nodes[0].Learn(shared)
		nodes[1].Learn(shared)
		for _, kind := range kinds {
			if a, b := nodes[0].function(kind), nodes[1].function(kind); a.isEvent() != b.isEvent() || a.isDropped() != b.isDropped() {
				t.Fatalf("%v and %v", a.fold, b.fold)
			}
		}
	})
}
