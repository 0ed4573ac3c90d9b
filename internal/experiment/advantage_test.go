package experiment

import (
	"slices"
	"testing"
	"time"

	"qnemesis/internal/must"
	"qnemesis/internal/target/sim"
)

// The trials are in virtual time, so the result doesn't depend on the machine.
func TestAdaptiveBeatsJepsenAtItsOwnFaultRate(t *testing.T) {
	// These are the bugs that aren't held out, and that take minutes and not hours.
	quick := []string{"unconfirmed-read", "read-at-startup", "ack-before-sync", "rollback-from-log", "compact-before-snapshot"}
	cluster := Sim(sim.Config{})
	results := must.Get(Compare(t.Context(), Plan{
		Target: cluster, Arms: must.Get(ParseArms([]string{"jepsen-matched", "adaptive"})), Seed: 1, Parallel: 2,
		Bugs: slices.DeleteFunc(cluster.Bugs, func(bug Bug) bool { return !slices.Contains(quick, bug.Name) }),
		Hunt: Size{12, 5 * time.Minute}, States: Size{0, time.Minute}, Pilot: Size{2, 5 * time.Minute},
	}))
	adaptive := results.Strategies["adaptive"]
	t.Logf("it is %+v times sooner, at %+v times the fault rate", *adaptive.BugSpeedup, *adaptive.FaultRateRatio)
	if adaptive.BugSpeedup.Low <= 1 || adaptive.FaultRateRatio.Value > 1.3 {
		t.Error("that is no win at a matched rate")
	}
	// Even random has some lead on the whole set. On this bug only feedback has one.
	narrow := adaptive.Bugs[slices.IndexFunc(adaptive.Bugs, func(bug Finds) bool { return bug.Name == "compact-before-snapshot" })]
	if narrow.Ratio.Low <= 1.5 {
		t.Errorf("on %s it is only %+v times sooner", narrow.Name, *narrow.Ratio)
	}
}
