package engine_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/jepsen"
)

func kindsLike(format string, n int) (events []protocol.Event) {
	for i := range n {
		events = append(events, protocol.Event{Kind: fmt.Sprintf(format, i)})
	}
	return events
}

func send(x *enginetest.Test, run *engine.Run, at time.Duration, events []protocol.Event) {
	for i := range events {
		events[i].Time = at
	}
	x.Must(run.AddEvents(protocol.Unnumbered, protocol.Events{Node: "n1", Through: at, Events: events}))
}

// tracedKinds finishes a run, and counts the kinds in its trace that begin with a prefix.
func tracedKinds(x *enginetest.Test, run *engine.Run, prefix string) int {
	x.Must(run.Finish(protocol.Verdict{Valid: edn.Bool(true)}))
	kinds := map[string]bool{}
	for _, event := range run.Drain().Traces[0].Events {
		if strings.HasPrefix(event.Kind, prefix) {
			kinds[event.Kind] = true
		}
	}
	return len(kinds)
}

func TestARunOfJunkCostsLaterRunsNothing(t *testing.T) {
	for _, junk := range []string{"log:junk %d", "fn:junk %d", "junk %d", "junk%d:x"} {
		for _, finished := range []bool{true, false} {
			x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
			send(x, x.Run, time.Second, kindsLike(junk, 1100))
			if x.RunFor(10 * time.Second); finished {
				x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(true)}))
			}
			x.Restart()
			later := must.Get(x.Campaign.Start("later", x.Setup))
			send(x, later, time.Second, kindsLike("log:real %d", 22))
			if doc := later.Document(); doc.EventKinds != 22 || len(doc.Warnings) > 0 || tracedKinds(x, later, "log:real") != 22 {
				t.Errorf("after %q in a run that finished (%v): %d kinds, and the warnings %q", junk, finished, doc.EventKinds, doc.Warnings)
			}
		}
	}
}

func TestOneSourceCannotCrowdOutTheOthers(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	send(x, x.Run, 0, kindsLike("fn:early %d", 100))
	for minute := range 5 {
		send(x, x.Run, time.Duration(2*minute)*time.Minute, kindsLike(fmt.Sprint("log:", minute, " %d"), 1100))
	}
	send(x, x.Run, 8*time.Minute+time.Second, kindsLike("file:late %d", 100))
	if doc := x.Run.Document(); !strings.Contains(fmt.Sprint(doc.Warnings), "kinds of event") || tracedKinds(x, x.Run, "file:late") != 100 {
		t.Errorf("a source that came after the flood has no places, or the warnings are %q", doc.Warnings)
	}
	spy := &kindsSpy{Strategy: jepsen.New()}
	var saved bytes.Buffer
	x.Must(x.Campaign.Save(&saved))
	loaded := must.Get(engine.LoadCampaign(&saved, func(protocol.Strategy) (strategy.Strategy, error) { return spy, nil }))
	must.Get(loaded.Start("later", x.Setup))
	if spy.early != 100 {
		t.Errorf("%d of the 100 kinds from before the flood are left", spy.early)
	}
}

type kindsSpy struct {
	strategy.Strategy
	early int
}

func (s *kindsSpy) Join(v strategy.View) (strategy.Planner, error) {
	for kind := range v.Kinds().OfNodes() {
		if strings.HasPrefix(v.Kinds().Name(kind), "fn:early") {
			s.early++
		}
	}
	return s.Strategy.Join(v)
}

func TestKindsThatStopComingGiveUpTheirPlacesWithinARun(t *testing.T) {
	x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
	send(x, x.Run, 0, kindsLike("log:junk %d", 1100))
	send(x, x.Run, 2*time.Minute, kindsLike("log:real %d", 22))
	x.Must(x.Run.Finish(protocol.Verdict{Valid: edn.Bool(true)}))
	real := slices.DeleteFunc(x.Run.Drain().Traces[0].Events, func(e protocol.TraceEvent) bool { return !strings.HasPrefix(e.Kind, "log:real") })
	if len(real) != 22 || real[0].Time != 2*time.Minute {
		t.Errorf("the trace has %v", real)
	}
}
