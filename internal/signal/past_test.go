package signal

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

// chatter gives a recorder seconds that each have 500 heartbeats from n1 to n2, an election and a kill.
func chatter(r *Recorder, from, to int) {
	for second := from; second < to; second++ {
		start := time.Duration(second) * time.Second
		var events [2][]protocol.Event
		for i := range 500 {
			at, id := start+time.Duration(i)*time.Millisecond, protocol.MessageID(second*500+i+1)
			events[0] = append(events[0], protocol.Event{Time: at, Kind: "send", Send: id})
			events[1] = append(events[1], protocol.Event{Time: at + time.Microsecond, Kind: "recv", Recv: id})
		}
		events[1] = append(events[1], protocol.Event{Time: start + 600*time.Millisecond, Kind: "elected"})
		for node := range events {
			must.Get(r.AddEvents(node, protocol.Unnumbered, &protocol.Events{Events: events[node], Through: start + time.Second}, start))
		}
		r.AddNemesisOp("kill", []int{0}, start+700*time.Millisecond, true)
		r.Flush()
		r.Advance(start+time.Second, func([]timeline.Event) {})
	}
}

func TestAnEarlyTraceIsWholeWhileThePastFits(t *testing.T) {
	const early = 5 * time.Second
	r := newRecorder(NewAtlas())
	chatter(r, 0, 10)
	want := r.Trace(early)
	chatter(r, 10, 80)
	if got := r.Trace(early); len(want) < traceTail || !slices.Equal(got, want) {
		t.Errorf("the trace had %d events, and now has %d, or others", len(want), len(got))
	}
}

func TestALongRunKeepsItsRareEventsAndWholeMessagesInBoundedSpace(t *testing.T) {
	r := newRecorder(NewAtlas())
	chatter(r, 0, 300)
	var saved bytes.Buffer
	must.Do(r.Part().Save(&saved))
	r.s = newRecorder(NewAtlas()).s
	must.Do(r.Part().Load(&saved))
	chatter(r, 300, 600)
	if size := len(r.s.Past.Packed); size > pastBytes {
		t.Errorf("the past takes %d bytes", size)
	}
	for _, until := range []time.Duration{20 * time.Second, 400 * time.Second} {
		counts := map[string]int{}
		for _, event := range r.Trace(until) {
			if event.Time > until {
				t.Errorf("the trace up to %v has %+v", until, event)
			}
			if event.Time >= until-2*time.Second {
				counts[event.Kind]++
			}
		}
		if counts["elected"] != 2 || counts["nemesis:kill"] != 2 || counts["send"] < 20 || counts["recv"] != counts["send"] {
			t.Errorf("the two seconds before %v have %v", until, counts)
		}
	}
}
