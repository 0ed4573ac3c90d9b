package fault

import (
	"slices"
	"testing"
	"time"

	"qnemesis/internal/protocol"
)

func withPowerLoss(others ...string) protocol.Setup {
	setup := testOf(3)
	for _, f := range append(others, ":power-loss") {
		fault := setup.Faults[0]
		fault.F, fault.Effect = form(f), protocol.Kill
		setup.Faults = append(setup.Faults, fault)
	}
	return setup
}

func TestOneStartHealsAKillAndAPowerLoss(t *testing.T) {
	l := NewLedger(withPowerLoss())
	enter(l, `:power-loss :one 1  :power-loss {"n2" :powered-off} 2`)
	check := func(f string) error {
		return l.Condition().Check(&Proposal{F: form(f), Value: form(`["n1"]`), Offer: NotOffered}, nil)
	}
	if check(":power-loss") == nil || check(":kill") != nil {
		t.Errorf("only a kill may follow, and got %v and %v", check(":power-loss"), check(":kill"))
	}
	enter(l, `:kill ["n1"] 3  :kill {"n1" :killed} 4`)
	if down := l.Condition().Stopped(); !slices.Equal(down, []int{0, 1}) {
		t.Errorf("%v are down", down)
	}
	if enter(l, `:start :all 5  :start :all 6`); !l.Healed() {
		t.Errorf("%v stand after a start", l.Condition().Describe())
	}
}

func TestAProcessThatLivesOnRefutesAKillOrAPowerLoss(t *testing.T) {
	for _, c := range []struct {
		f       string
		others  []string
		refuted int
	}{
		{":kill", nil, 1}, {":power-loss", nil, 1},
		// This kill may be for another process than the agent's.
		{":kill", []string{":kill-proxy"}, 0}, {":power-loss", []string{":kill-proxy"}, 1},
	} {
		l := NewLedger(withPowerLoss(c.others...))
		l.HearAgent(0, &protocol.Events{Events: []protocol.Event{{Kind: "proc:start"}}})
		enter(l, c.f+` ["n1"] 2 `+c.f+` {"n1" :done} 3`)
		if got := l.Conclude(func(int) time.Duration { return 5 * time.Second }, false); len(got) != c.refuted {
			t.Errorf("%+v: refuted %v", c, got)
		}
	}
}
