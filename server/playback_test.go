package server_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/store"
	"qnemesis/internal/strategy/replay"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// striker is a Player that strikes at one kind of event, and only freezes at another.
type striker struct{ ops int }

func (s *striker) AddOps(_ int64, ops []edn.Op) error {
	s.ops += len(ops)
	return nil
}

func (s *striker) Next(nemesis.Request) (nemesis.Decision, error) {
	return nemesis.Decision{WaitUntil: time.Duration(s.ops), Triggers: s.Triggers()}, nil
}

func (*striker) Fire(firing nemesis.Firing) (nemesis.Strike, error) {
	return nemesis.Strike{Decision: firing.Trigger - 1}, nil
}

func (*striker) Triggers() []nemesis.Trigger {
	return []nemesis.Trigger{{ID: 1, Kind: "idle"}, {ID: 2, Kind: "struck"}}
}

func TestAReplayRecordsAFreezeThatNoOpCarries(t *testing.T) {
	schedule := must.Get(schedule.Parse([]byte(`{:ops [{:at 0 :on {:kind "idle" :freeze? true}}
		{:at 0 :f :kill :value ["n1"] :on {:kind "struck" :freeze? true}}]}`)))
	for how, config := range map[string]server.Config{
		"a strategy": {Replay: replay.New(schedule.Script)},
		"a Player":   {Play: func(nemesis.Setup) (server.Player, error) { return &striker{}, nil }},
	} {
		config.Data = t.TempDir()
		s, setup := open(t, config), setupNamed("replay")
		if _, err := s.Start(t.Context(), setup); err == nil || !strings.Contains(err.Error(), "needs the strategy jepsen") {
			t.Errorf("%s: an adaptive run got %v", how, err)
		}
		setup.Strategy = nemesis.Jepsen
		run := must.Get(s.Start(t.Context(), setup))
		triggers := must.Get(run.Next(t.Context(), nemesis.Request{})).Triggers
		for _, trigger := range triggers {
			strike := must.Get(run.Fire(t.Context(), nemesis.Firing{Trigger: trigger.ID, Kind: trigger.Kind, Node: "n1", Time: time.Second, Frozen: true}))
			if (strike.Decision != 0) != (trigger.Kind == "struck") {
				t.Errorf("%s: %s gave %+v", how, trigger.Kind, strike)
			}
		}
		db := must.Get(store.OpenExisting(config.Data))
		defer db.Close()
		if steps := must.Get(db.Steps(run.ID, 0)); len(triggers) != 2 || len(steps) != 1 || !slices.Equal(steps[0].Nodes, []string{"n1"}) || steps[0].Trigger.Kind != "idle" {
			t.Errorf("%s: %d triggers, and the steps %+v", how, len(triggers), steps)
		}
	}
}

func TestAnOrdinaryServerStartsNoReplay(t *testing.T) {
	setup := setupNamed("replay")
	setup.Strategy = protocol.Replay
	if _, err := open(t, server.Config{Data: t.TempDir()}).Start(t.Context(), setup); err == nil || !strings.Contains(err.Error(), "unknown strategy") {
		t.Errorf("got %v", err)
	}
}
