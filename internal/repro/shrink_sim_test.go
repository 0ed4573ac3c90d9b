package repro

import (
	"errors"
	"maps"
	"os"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

func onSim(t *testing.T, bug, text string) Plan {
	t.Helper()
	config := sim.Config{Bug: bug}
	plan := Plan{Test: config.Setup(), Replay: OnSim(config, 0), Exact: true, Budget: time.Hour, Replays: 1}
	var err error
	if plan.Schedule, err = schedule.Parse([]byte(text)); err != nil {
		t.Fatal(err)
	}
	if plan.Found, err = plan.Replay(t.Context(), plan.Schedule); err != nil || !plan.Found.Failed {
		t.Fatalf("the schedule gives no finding: %v", err)
	}
	return plan
}

func TestAKillIsKnownByTheRarestEventThatItInterrupted(t *testing.T) {
	run, _ := startReplay(`{:ops []}`, narrowTest())
	o := newOnlooker(run, true)
	var err error
	kill := edn.Op{Process: edn.Nemesis, Decision: 3}
	killed := kill
	killed.Time, killed.Value = time.Second, edn.Map()
	for node, events := range map[string][]nemesis.Event{
		"busy":       {{Kind: "beat"}, {Kind: "beat"}, {Kind: "beat", Time: time.Second}},
		"committing": {{Kind: "commit"}, {Kind: "commit", Time: time.Second - closely}},
		"idle":       {{Kind: "rarest"}},
	} {
		killed.Value.Items = append(killed.Value.Items, edn.String(node), edn.Keyword("killed"))
		err = errors.Join(err, o.AddEvents(0, nemesis.Events{Node: node, Events: events}))
	}
	err = errors.Join(err, o.AddOps(0, []edn.Op{kill, killed}))
	_, nextErr := o.Next(nemesis.Request{Time: time.Second})
	want := map[int]Event{2: {Kind: "commit", Node: "committing", Freeze: true}}
	if err = errors.Join(err, nextErr); err != nil || !maps.Equal(o.landings(), want) {
		t.Errorf("got %v, %v", o.landings(), err)
	}
}

func TestAStrikeWhoseEventNeverComesBecomesAPlainFault(t *testing.T) {
	plan := onSim(t, "ack-before-sync", `{:until 40 :ops [{:at 1 :f :power-loss :value :majority :on {:kind "never"}} {:at 1 :f :start}]}`)
	r, err := Shrink(t.Context(), plan)
	if err != nil || r.Reproduced != 1 || r.Schedule.Ops[0].On != nil || r.Schedule.Until >= 40*time.Second {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestTheManualsPaddedScheduleStillFails(t *testing.T) {
	text, err := os.ReadFile("testdata/padded.edn")
	if err != nil {
		t.Fatal(err)
	}
	if plan := onSim(t, "unsynced-vote", string(text)); plan.Found.Time < 40*time.Second {
		t.Errorf("the padding alone failed, at %v", plan.Found.Time)
	}
}
