package nemesis

import (
	"slices"
	"testing"
	"time"

	"qnemesis/edn"
)

// meanHold is how long partitions stood in the episodes that keep says to count.
func meanHold(steps []Step, keep func(episode int) bool) time.Duration {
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
	setup := combinedSetup(1)
	setup.Without = []Part{Learning}
	x := startTest(t, Adaptive, setup)
	x.runFor(time.Hour)
	quick := meanHold(x.steps, func(episode int) bool { return episode%2 == 0 })
	slow := meanHold(x.steps, func(episode int) bool { return episode%2 == 1 })
	if slow < quick*3/2 {
		t.Errorf("a partition stood for %v in quick episodes, and %v in slow ones", quick, slow)
	}
}

func TestShortRunsTakeTurnsAtBeingSlow(t *testing.T) {
	x := startTest(t, Adaptive, combinedSetup(1))
	second, err := x.campaign.Start("second", combinedSetup(1))
	x.must(err)
	if x.run.s.Episode.Slow || !second.s.Episode.Slow {
		t.Errorf("the first episodes are %+v and %+v", x.run.s.Episode, second.s.Episode)
	}
}

func TestStarvingClientsSlowTheFaultsDown(t *testing.T) {
	ops := map[int]int{}
	for _, failures := range []int{0, 9} {
		x := startTest(t, Adaptive, combinedSetup(1))
		for x.now < 20*time.Minute {
			if x.turn().Op == nil {
				for range failures {
					x.client(edn.Fail)
				}
			}
		}
		ops[failures] = len(x.ops)
	}
	if ops[9] > ops[0]*3/4 {
		t.Errorf("%d ops when one client op in ten succeeds, and %d when all do", ops[9], ops[0])
	}
}

func TestFaultsGoForTheBusiestNodeMoreThanTheOthers(t *testing.T) {
	setup := combinedSetup(1)
	setup.Faults, setup.Without = setup.Faults[:1], []Part{Learning}
	x := startTest(t, Adaptive, setup)
	x.runFor(20 * time.Minute) // every client op is n1's
	kills := slices.DeleteFunc(x.steps, func(s Step) bool { return s.F != "kill" || len(s.Nodes) != 1 })
	total := len(kills)
	if busiest := len(slices.DeleteFunc(kills, func(s Step) bool { return s.Nodes[0] != "n1" })); 2*busiest < total {
		t.Errorf("%d of %d single kills hit the busiest node", busiest, total)
	}
}
