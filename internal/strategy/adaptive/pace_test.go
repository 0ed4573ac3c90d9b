package adaptive_test

import (
	"slices"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy/adaptive"
)

// meanHold is how long partitions stood in the episodes that keep says to count.
func meanHold(steps []protocol.Step, keep func(episode int) bool) time.Duration {
	var total, began, count time.Duration
	for _, step := range steps {
		switch {
		case step.F == "start-partition":
			began = step.Completed
		case step.F == "stop-partition" && keep(step.Episode):
			total, count = total+step.Start-began, count+1
		}
	}
	return total / count
}

func TestEveryOtherEpisodeLetsFaultsStandLonger(t *testing.T) {
	setup := enginetest.CombinedSetup(1)
	setup.Without = []protocol.Part{protocol.Learning}
	x := enginetest.Start(t, protocol.Adaptive, setup)
	x.RunFor(time.Hour)
	quick := meanHold(x.Steps, func(episode int) bool { return episode%2 == 0 })
	slow := meanHold(x.Steps, func(episode int) bool { return episode%2 == 1 })
	if slow < quick*3/2 {
		t.Errorf("a partition stood for %v in quick episodes, and %v in slow ones", quick, slow)
	}
}

func TestShortRunsTakeTurnsAtBeingSlow(t *testing.T) {
	runs := &spy{Strategy: adaptive.New()}
	x := enginetest.StartWith(t, protocol.Adaptive, runs, enginetest.CombinedSetup(1))
	_, err := x.Campaign.Start("second", x.Setup)
	x.Must(err)
	if first, second := adaptive.EpisodeIsSlow(runs.planners[0]), adaptive.EpisodeIsSlow(runs.planners[1]); first || !second {
		t.Errorf("the first run's episode is slow: %v; the second's: %v", first, second)
	}
}

func TestStarvingClientsSlowTheFaultsDown(t *testing.T) {
	ops := map[int]int{}
	for _, failures := range []int{0, 9} {
		x := enginetest.Start(t, protocol.Adaptive, enginetest.CombinedSetup(1))
		for x.Now < 20*time.Minute {
			if x.Turn().Op == nil {
				for range failures {
					x.Client(edn.Fail)
				}
			}
		}
		ops[failures] = len(x.Ops)
	}
	if ops[9] > ops[0]*3/4 {
		t.Errorf("%d ops when one client op in ten succeeds, and %d when all do", ops[9], ops[0])
	}
}

func TestFaultsGoForTheBusiestNodeMoreThanTheOthers(t *testing.T) {
	setup := enginetest.CombinedSetup(1)
	setup.Faults, setup.Without = setup.Faults[:1], []protocol.Part{protocol.Learning}
	x := enginetest.Start(t, protocol.Adaptive, setup)
	x.RunFor(20 * time.Minute) // every client op is n1's
	kills := slices.DeleteFunc(x.Steps, func(s protocol.Step) bool { return s.F != "kill" || len(s.Nodes) != 1 })
	total := len(kills)
	if busiest := len(slices.DeleteFunc(kills, func(s protocol.Step) bool { return s.Nodes[0] != "n1" })); 2*busiest < total {
		t.Errorf("%d of %d single kills hit the busiest node", busiest, total)
	}
}
