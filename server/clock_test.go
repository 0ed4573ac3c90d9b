package server

import (
	"testing"
	"time"
)

func TestClockIgnoresDelayAndForgetsDrift(t *testing.T) {
	var clock runClock
	began := time.Now()
	for _, c := range []struct{ said, arrived, want time.Duration }{
		{1 * time.Second, 2 * time.Second, 1 * time.Second},
		{3 * time.Second, 3 * time.Second, 3 * time.Second},
		{4 * time.Second, 9 * time.Second, 9 * time.Second},
		{39 * time.Second, 40 * time.Second, 40 * time.Second},
		{79 * time.Second, 80 * time.Second, 79 * time.Second},
	} {
		clock.observe(c.said, began.Add(c.arrived))
		if got, _ := clock.at(began.Add(c.arrived)); got != c.want {
			t.Errorf("at %v the clock says %v, want %v", c.arrived, got, c.want)
		}
	}
}
