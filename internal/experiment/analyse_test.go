package experiment

import (
	"strings"
	"testing"

	"qnemesis/internal/must"
)

func TestStatesAreCountedOnlyIfAllStrategiesSeeAlike(t *testing.T) {
	for _, c := range []struct {
		target Target
		arms   string
		want   bool
	}{
		{&Benchmark{}, "jepsen adaptive", false},
		{&Benchmark{}, "jepsen adaptive-no-agent", true},
		{&Benchmark{}, "paper adaptive", true},
		{&Around{}, "jepsen adaptive", true},
		{&Builtin{}, "adaptive-no-agent adaptive", false},
	} {
		a := analysis{Plan: Plan{Target: c.target, Arms: must.Get(ParseArms(strings.Fields(c.arms)))}}
		var f finished
		if f.Purpose = survey; a.countsStates(f) != c.want {
			t.Errorf("%T with %s: want %v", c.target, c.arms, c.want)
		}
	}
}
