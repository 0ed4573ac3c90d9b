package server_test

import (
	"slices"
	"testing"
	"time"

	"qnemesis/internal/must"
	"qnemesis/internal/schedule"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

func TestAReplayRecordsAFreezeThatNoOpCarries(t *testing.T) {
	script := must.Get(schedule.Parse([]byte(`{:ops [{:at 0 :on {:kind "idle" :freeze? true}}
		{:at 0 :f :kill :value ["n1"] :on {:kind "struck" :freeze? true}}]}`)))
	setup := setupNamed("replay")
	setup.Strategy = nemesis.Jepsen
	fireAll := func(decision nemesis.Decision, fire func(nemesis.Firing) (nemesis.Strike, error)) {
		for _, trigger := range decision.Triggers {
			strike := must.Get(fire(nemesis.Firing{Trigger: trigger.ID, Kind: trigger.Kind, Node: "n1", Time: time.Second, Frozen: true}))
			if (strike.Decision != 0) != (trigger.Kind == "struck") {
				t.Errorf("%s gave %+v", trigger.Kind, strike)
			}
		}
	}

	data := t.TempDir()
	s := open(t, server.Config{Data: data, Play: func(test nemesis.Setup) (server.Player, error) { return schedule.NewPlayer(script, test) }})
	run := must.Get(s.Start(t.Context(), setup))
	fireAll(must.Get(run.Next(t.Context(), nemesis.Request{})), func(f nemesis.Firing) (nemesis.Strike, error) { return run.Fire(t.Context(), f) })
	db := must.Get(store.OpenExisting(data))
	defer db.Close()

	engine := must.Get(must.Get(nemesis.NewCampaign(nemesis.Jepsen)).Start("run", setup))
	watched := schedule.Watched{Player: must.Get(schedule.NewPlayer(script, setup)), Watcher: engine}
	fireAll(must.Get(watched.Next(nemesis.Request{})), watched.Fire)

	for how, steps := range map[string][]nemesis.Step{"served": must.Get(db.Steps(run.ID, 0)), "built in": engine.Drain().Steps} {
		if len(steps) != 1 || !slices.Equal(steps[0].Nodes, []string{"n1"}) || steps[0].Trigger.Kind != "idle" {
			t.Errorf("%s: the steps are %+v", how, steps)
		}
	}
}
