package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/fault"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/strategy"
)

// stubborn is a whole strategy: it proposes one op over and over.
type stubborn struct {
	strategy.Forgetful
	strategy.Unarmed
	op fault.Proposal
}

func (s stubborn) Join(strategy.View) (strategy.Planner, error) { return s, nil }

func (stubborn) Observe(strategy.View, strategy.News) {}

func (s stubborn) Plan(v strategy.View, _ protocol.Request) strategy.Plan {
	plan := strategy.Plan{Triggers: []protocol.Trigger{{ID: 1, Kind: "k"}, {ID: 2, Kind: "l", After: "k", Within: 1}}}
	if v.Free() {
		plan.Step = &strategy.Step{Op: &s.op}
	}
	return plan
}

func TestATriggerWithAPastNeedsAClientThatCanArmIt(t *testing.T) {
	for after, want := range map[bool]int{false: 1, true: 2} {
		setup := enginetest.CombinedSetup(1)
		setup.Triggers, setup.After = true, after
		x := enginetest.StartWith(t, "stubborn", stubborn{op: fault.Proposal{F: edn.Keyword("compact"), Offer: fault.NotOffered}}, setup)
		if got := x.Next().Triggers; len(got) != want {
			t.Errorf("with :after? %v, armed %v", after, got)
		}
	}
}

func TestTheEngineRefusesWhatTheTestCouldNotHaveChosen(t *testing.T) {
	for text, want := range map[string]int{
		`[:kill ["n1"]]`: 1, `[:kill ["n1" "n2"]]`: 0, `[:kill ["n9"]]`: 0, `[:pause :all]`: 0, `[:melt nil]`: 0, `[:compact nil]`: 10,
	} {
		op := must.Get(edn.Parse([]byte(text))).Items
		x := enginetest.StartWith(t, "stubborn", stubborn{op: fault.Proposal{F: op[0], Value: op[1], HasValue: true, Offer: fault.NotOffered}}, enginetest.CombinedSetup(1))
		for range 10 {
			if triggers := x.Turn().Triggers; len(triggers) > 0 {
				t.Fatalf("%v are armed in a test that can't", triggers)
			}
		}
		if warned := strings.Contains(fmt.Sprint(x.Run.Document().Warnings), "left out"); len(x.Ops) != want || warned != (want < 10) {
			t.Errorf("%s ran %d times, want %d; warned: %v", text, len(x.Ops), want, warned)
		}
	}
}
