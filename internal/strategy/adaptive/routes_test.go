package adaptive_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
)

// timeToStrikeAll is the median time that it takes to kill a node at each file operation of an occasion that a log line begins, once it has come.
// brings is asked of each op whether the occasion follows it, and told whether the last one was cut short.
func timeToStrikeAll(t *testing.T, brings func(x *enginetest.Test, op protocol.Op, cutShort bool) bool, without ...protocol.Part) time.Duration {
	var times []time.Duration
	occasion := []string{"log:began"}
	for i := range 6 {
		occasion = append(occasion, fmt.Sprint("file:sync ", string(rune('g'+i))))
	}
	for seed := range int64(21) {
		x := triggeredTest(t, protocol.Adaptive, 0, 1, 2, 3)
		rerunWith(x, func(setup *protocol.Setup) { setup.Seed, setup.Without = seed, without })
		var came, cutShort bool
		var first time.Duration
		x.Events = func(op protocol.Op) []string {
			if came = brings(x, op, cutShort); came {
				return occasion
			}
			return []string{"file:write log"}
		}
		for left := slices.Clone(occasion[1:]); len(left) > 0 && x.Now < 20*time.Minute; came = false {
			triggers := x.Turn().Triggers
			if !came {
				continue
			}
			first = cmp.Or(first, x.Now)
			at := slices.IndexFunc(triggers, func(trigger protocol.Trigger) bool { return slices.Contains(left, trigger.Kind) })
			if cutShort = at >= 0; cutShort {
				_, err := x.Run.Fire(protocol.Firing{Trigger: triggers[at].ID, Node: "n1", Time: x.Now, Frozen: true})
				x.Must(err)
				left = slices.DeleteFunc(left, func(kind string) bool { return kind == triggers[at].Kind })
			}
		}
		times = append(times, x.Now-first)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func endsALongPause(x *enginetest.Test, op protocol.Op) bool {
	for _, step := range slices.Backward(x.Steps) {
		if step.F == "pause" {
			return op.F.Name() == "resume" && x.Now-step.Completed > 8*time.Second
		}
	}
	return false
}

func TestItGoesBackToARareOccasionOnPurpose(t *testing.T) {
	for name, brings := range map[string]func(*enginetest.Test, protocol.Op, bool) bool{
		"after a long fault": func(x *enginetest.Test, op protocol.Op, _ bool) bool { return endsALongPause(x, op) },
		"and at each restart": func(x *enginetest.Test, op protocol.Op, cutShort bool) bool {
			return endsALongPause(x, op) || cutShort && op.F.Name() == "start"
		},
	} {
		with, without := timeToStrikeAll(t, brings), timeToStrikeAll(t, brings, protocol.Summaries)
		t.Logf("%s: %v, against %v by chance", name, with, without)
		if 5*with > 4*without {
			t.Errorf("%s: going back is no help", name)
		}
	}
}

func TestAnOpThatBringsAnOccasionIsRepeatedByItself(t *testing.T) {
	x := triggeredTest(t, protocol.Adaptive, 0, 1, 2, 3)
	x.Events = func(op protocol.Op) []string {
		return map[string][]string{"compact": {"log:began", "file:sync g", "file:sync h"}}[op.F.Name()]
	}
	x.RunFor(10 * time.Minute)
	var route []string
	for _, step := range x.Steps {
		if strings.HasSuffix(step.Why, "to go back to log:began") {
			route = append(route, step.F)
		}
	}
	if !slices.Equal(slices.Compact(route), []string{"compact"}) {
		t.Errorf("went back by %q", route)
	}
}
