package repro

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/strategy/replay"
	"qnemesis/internal/target"
	"qnemesis/internal/target/sim"
	"qnemesis/nemesis"
)

// serials number a chooser's decisions and triggers.
var serials = regexp.MustCompile(`, :decision \d+|:id \d+`)

func historyOf(t *testing.T, config sim.Config, chooser target.Chooser) []string {
	var history strings.Builder
	config.History = &history
	must.Get(sim.Run(t.Context(), config, chooser))
	// A spec such as :one comes back as the nodes that it hit, so only completions must agree.
	lines, invoked := strings.Split(serials.ReplaceAllString(history.String(), ""), "\n"), false
	for i, line := range lines {
		if strings.Contains(line, ":nemesis") {
			if invoked = !invoked; invoked {
				lines[i], _, _ = strings.Cut(line, ":value")
			}
		}
	}
	return lines
}

func textOf(ops []Op) string {
	var lines []string
	for _, op := range ops {
		lines = append(lines, schedule.OpText(op))
	}
	return fmt.Sprint(lines)
}

func TestARunsOwnScheduleRepeatsItsHistory(t *testing.T) {
	cases := map[string]sim.Config{
		"freezes":       {Options: target.Options{Strategy: nemesis.Adaptive, Seed: 1}},
		"late triggers": {Options: target.Options{Strategy: nemesis.Adaptive, Seed: 2}, Observe: sim.Logs},
		"specs":         {Options: target.Options{Strategy: nemesis.Jepsen, Seed: 3, Interval: 2 * time.Second}, UselessFaults: 2},
	}
	for name, config := range cases {
		t.Run(name, func(t *testing.T) {
			config.Duration = 2 * time.Minute
			test := config.Setup()
			run := must.Get(must.Get(nemesis.NewCampaign(config.Strategy)).Start("r", test))
			want := historyOf(t, config, run)
			if err := run.Finish(nemesis.Verdict{Valid: edn.Bool(true)}); err != nil {
				t.Fatal(err)
			}
			s := must.Get(schedule.Parse([]byte(must.Get(schedule.Of(test, run.Drain().Steps, config.Duration)).String())))
			strikes := slices.ContainsFunc(s.Ops, func(op Op) bool { return op.On != nil })
			if s.Faults(test) < 10 || strikes != (config.Strategy == nemesis.Adaptive) {
				t.Fatalf("the schedule tests too little:\n%s", s)
			}
			config.Strategy = protocol.Replay
			players := replay.New(s.Script)
			got := historyOf(t, config, must.Get(engine.NewCampaign(protocol.Replay, players).Start("r", config.Setup())))
			player := players.Player("r")
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("the replay has\n%s\nfor\n%s\n%v", got[i], want[i], player.Departures())
				}
			}
			strikesAndFaults := slices.DeleteFunc(s.Ops, func(op Op) bool { return op.OnlyFreezes() || op.At >= s.Until })
			if played, want := textOf(player.Played()), textOf(strikesAndFaults); played != want {
				t.Errorf("it says that it played\n%v\nfor\n%v", played, want)
			}
			if len(got) != len(want) {
				t.Errorf("the replay has %d ops, want %d", len(got), len(want))
			}
		})
	}
}

// narrowTest may kill or isolate one node of three.
func narrowTest() nemesis.Setup {
	test := nemesis.Setup{Name: "narrow", Nodes: []string{"a", "b", "c"}, Faults: slices.Delete(target.Faults(), 1, 2), Triggers: true}
	for i := range test.Faults {
		test.Faults[i].Values = []edn.Value{edn.Keyword("one")}
	}
	return test
}

func TestWhatTheTestDoesNotAllowIsRefused(t *testing.T) {
	cases := must.Get(edn.Parse(must.Get(os.ReadFile("testdata/refused.edn")))).Items
	for text, want := range map[string]string{
		`{:ops [{:at 1 :f :kill :value :one :on {:kind "k" :node "z"}}]}`: "not one of the nodes",
		`{:ops [{:at 1 :f :start :on {:kind "k" :after "j" :within 1}}]}`: "but not with :after",
		`{:ops [{:at 010 :f :start}]}`:                                    "must be seconds",
		"\xff\xfe{\x00}\x00":                                              "save it as UTF-8",
	} {
		cases = append(cases, edn.Vector(edn.String(text), edn.String(want)))
	}
	for _, c := range cases {
		text, want := c.Items[0].Text, c.Items[1].Text
		s, err := schedule.Parse([]byte(text))
		if err == nil {
			_, err = s.Checked(narrowTest())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnOpIsSpeltAsItsTestSpellsIt(t *testing.T) {
	s := must.Get(schedule.Parse([]byte(`{:ops ({:at 1 :f "kill" :value [a]} {:at 2 :f "start"} {:at 3 :f :kill :value "one"})}`)))
	want := `[{:at 1 :f :kill :value ["a"]} {:at 2 :f :start :value :all} {:at 3 :f :kill :value :one} {:at 13 :f :start :value :all}]`
	if got := textOf(must.Get(s.Checked(narrowTest())).Ops); got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheSuitesSchedulesAreAllowed(t *testing.T) {
	test := nemesis.Setup{Nodes: []string{"n1", "n2", "n3"}, Faults: target.Faults()}
	for file, faults := range map[string]int{
		"etcd/stale-read": 1, "etcd/bugs/etcd-15271": 2, "etcd/status-after-removal": 3, "dqlite/bugs/libraft-250": 2,
	} {
		if s, err := must.Get(schedule.Load("../../jepsen-tests/" + file + ".edn")).Checked(test); err != nil || s.Faults(test) != faults {
			t.Errorf("%s: %v:\n%s", file, err, s)
		}
	}
}

func TestAKillAndAPowerLossShareOneStart(t *testing.T) {
	test := narrowTest()
	power := test.Faults[1]
	power.F, power.Effect = edn.Keyword("power-loss"), nemesis.Kill
	test.Faults = append(test.Faults, power)
	const both = `{:at 1 :f :kill :value ["a"]} {:at 2 :f :power-loss :value ["b"]}`
	s := must.Get(must.Get(schedule.Parse([]byte(`{:ops [` + both + `]}`))).Checked(test))
	if got, want := textOf(s.Ops), `[`+both+` {:at 12 :f :start :value :all}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
