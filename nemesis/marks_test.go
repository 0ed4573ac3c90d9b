package nemesis

import (
	"testing"
	"time"
)

func TestOnlySummariesRewardTheOrderOfRareEventsAcrossSteps(t *testing.T) {
	for _, without := range [][]Part{nil, {Summaries}} {
		setup := combinedSetup(1)
		setup.Without = without
		x := startTest(t, Adaptive, setup)
		x.events = func(Op) []string {
			return map[int][]string{50: {"first"}, 55: {"second"}}[len(x.ops)]
		}
		x.runFor(5 * time.Minute)
		campaign := &x.campaign.s
		first, second := campaign.Kinds.Intern("first"), campaign.Kinds.Intern("second")
		_, inOrder := campaign.Adaptive.Marks[mark{noContext, first, second}]
		_, reversed := campaign.Adaptive.Marks[mark{noContext, second, first}]
		if inOrder != (without == nil) || reversed {
			t.Errorf("without %v: the pair is marked: %v; reversed: %v", without, inOrder, reversed)
		}
	}
}
