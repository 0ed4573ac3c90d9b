package adaptive_test

import (
	"slices"
	"testing"
	"time"

	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
	"qnemesis/internal/strategy/adaptive"
)

// spy lets a test look inside a strategy's runs.
type spy struct {
	strategy.Strategy
	view     strategy.View
	planners []strategy.Planner
}

func (s *spy) Join(v strategy.View) (strategy.Planner, error) {
	planner, err := s.Strategy.Join(v)
	s.view, s.planners = v, append(s.planners, planner)
	return planner, err
}

func TestOnlySummariesRewardTheOrderOfRareEventsAcrossSteps(t *testing.T) {
	for _, without := range [][]protocol.Part{nil, {protocol.Summaries}} {
		setup := enginetest.CombinedSetup(1)
		setup.Without = without
		learned := &spy{Strategy: adaptive.New()}
		x := enginetest.StartWith(t, protocol.Adaptive, learned, setup)
		x.Events = func(protocol.Op) []string {
			return map[int][]string{50: {"first"}, 55: {"second"}}[len(x.Ops)]
		}
		x.RunFor(5 * time.Minute)
		kinds := slices.Collect(learned.view.Kinds().OfNodes())
		inOrder, reversed := adaptive.Paired(learned.Strategy, kinds[0], kinds[1]), adaptive.Paired(learned.Strategy, kinds[1], kinds[0])
		if inOrder != (without == nil) || reversed {
			t.Errorf("without %v: the pair is marked: %v; reversed: %v", without, inOrder, reversed)
		}
	}
}
