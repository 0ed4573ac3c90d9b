package observe

import (
	"testing"
	"time"
)

func TestTheMachineIsBusyAfterAPeriodWithNoIdleCore(t *testing.T) {
	var l load
	for _, look := range []struct {
		second       time.Duration
		idle         float64
		busy, lately bool
	}{
		{100, 0, false, false}, // what came before the agent doesn't count
		{101, 0, false, false},
		{102, 0.5, true, true},
		{103, 4, true, true},
		{104, 5, false, true},
		{106, 7, false, false},
	} {
		busy, lately := l.isBusy(look.second*time.Second, func() (float64, error) { return look.idle, nil })
		if busy != look.busy || lately != look.lately {
			t.Errorf("%+v: got %v and %v", look, busy, lately)
		}
	}
}
