package schedule

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/edn"
	"qnemesis/internal/hold"
	"qnemesis/internal/must"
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
			s := must.Get(Parse([]byte(must.Get(Of(test, run.Drain().Steps, config.Duration)).String())))
			strikes := slices.ContainsFunc(s.Ops, func(op Op) bool { return op.On != nil })
			if s.Faults(test) < 10 || strikes != (config.Strategy == nemesis.Adaptive) {
				t.Fatalf("the schedule tests too little:\n%s", s)
			}
			config.Strategy = nemesis.Adaptive
			player := must.Get(NewPlayer(s, test))
			got := historyOf(t, config, Watched{Player: player})
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("the replay has\n%s\nfor\n%s\n%v", got[i], want[i], player.Departures())
				}
			}
			strikesAndFaults := slices.DeleteFunc(s.Ops, func(op Op) bool { return op.onlyFreezes() || op.At >= s.Until })
			if fmt.Sprint(player.Played()) != fmt.Sprint(strikesAndFaults) {
				t.Errorf("it says that it played\n%v\nfor\n%v", player.Played(), strikesAndFaults)
			}
			if len(got) != len(want) {
				t.Errorf("the replay has %d ops, want %d", len(got), len(want))
			}
		})
	}
}

func TestAFileReadsBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Schedule{Signature: rapid.String().Draw(t, "signature"), Seed: 1, Until: time.Nanosecond}
		for range rapid.IntRange(0, 5).Draw(t, "ops") {
			s.Until += time.Duration(rapid.Int64Range(0, int64(24*time.Hour)).Draw(t, "gap"))
			op := Op{At: s.Until, F: edn.Keyword("kill"), Value: edn.String("n1"), Offered: rapid.Bool().Draw(t, "offered")}
			if rapid.Bool().Draw(t, "strike") {
				op.On = &Event{"kind" + rapid.String().Draw(t, "kind"), rapid.String().Draw(t, "node"), rapid.Bool().Draw(t, "freeze")}
			}
			s.Ops = append(s.Ops, op)
		}
		got, err := Parse([]byte(s.String()))
		for i := range got.Ops {
			got.Ops[i].line = nil
		}
		if err != nil || !reflect.DeepEqual(got, s) {
			t.Fatalf("%v: wrote\n%s\nread\n%s", err, s, got)
		}
	})
}

// narrowTest may kill or isolate one node of three.
func narrowTest() nemesis.Setup {
	test := nemesis.Setup{Nodes: []string{"a", "b", "c"}, Faults: slices.Delete(target.Faults(), 1, 2), Triggers: true}
	for i := range test.Faults {
		test.Faults[i].Values = []edn.Value{edn.Keyword("one")}
	}
	return test
}

func TestWhatTheTestDoesNotAllowIsRefused(t *testing.T) {
	cases := must.Get(edn.Parse(must.Get(os.ReadFile("testdata/refused.edn")))).Items
	for text, want := range map[string]string{
		`{:ops [{:at 1 :f :kill :value :one :on {:kind "k" :node "z"}}]}`: "not one of the nodes",
		`{:ops [{:at 010 :f :start}]}`:                                    "must be seconds",
		"\xff\xfe{\x00}\x00":                                              "save it as UTF-8",
	} {
		cases = append(cases, edn.Vector(edn.String(text), edn.String(want)))
	}
	for _, c := range cases {
		text, want := c.Items[0].Text, c.Items[1].Text
		s, err := Parse([]byte(text))
		if err == nil {
			_, err = s.Checked(narrowTest())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnOpIsSpeltAsItsTestSpellsIt(t *testing.T) {
	s := must.Get(Parse([]byte(`{:ops ({:at 1 :f "kill" :value [a]} {:at 2 :f "start"} {:at 3 :f :kill :value "one"})}`)))
	want := `[{:at 1 :f :kill :value ["a"]} {:at 2 :f :start :value :all} {:at 3 :f :kill :value :one} {:at 13 :f :start :value :all}]`
	if got := fmt.Sprint(must.Get(s.Checked(narrowTest())).Ops); got != want {
		t.Errorf("got %s", got)
	}
}

// played polls a player as the adapter does, and returns the ops that it gave.
func played(p *Player, offers []nemesis.Offer, at func(now time.Duration)) (ops []string) {
	for now := time.Duration(0); now < 2*time.Minute; now += time.Second {
		op := must.Get(p.Next(nemesis.Request{Time: now, Offers: offers})).Op
		if op != nil {
			ops = append(ops, seconds(now)+" "+op.F.Name())
			event := edn.Op{Process: edn.Nemesis, Decision: op.Decision}
			must.Do(p.AddOps(0, []edn.Op{event, event}))
		}
		at(now)
	}
	return ops
}

func TestThePlayerWaitsAndEndsHealed(t *testing.T) {
	offers := []nemesis.Offer{{F: edn.Keyword("bump"), Value: edn.Int(2)}, {F: edn.Keyword("reset"), Heals: true}}
	const strike = `{:at 1 :f :kill :value ["a"] :on {:kind "k"}} {:at 3 :f :start}`
	for _, c := range []struct {
		ops                string
		fire               time.Duration
		want               string
		departures, missed int
	}{
		{`{:at 1 :f :kill :value ["a"]}`, 0, "1 kill, 50 start", 0, 0},
		{strike, 10 * time.Second, "11 kill, 12 start", 0, 0},
		{strike, 0, "31 kill, 33 start", 1, 0},
		{`{:at 1 :f :bump :value 1 :offered? true}`, 0, "1 bump, 50 reset", 1, 0},
		{`{:at 1 :f :gone :offered? true} {:at 2 :f :start}`, 0, "7 start", 1, 1},
		{`{:at 1 :f :rejoin :offered? true :heals? true} {:at 2 :f :start}`, 0, "2 start", 0, 0},
	} {
		p := must.Get(NewPlayer(must.Get(Parse([]byte("{:until 50 :ops ["+c.ops+"]}"))), narrowTest()))
		got := played(p, offers, func(now time.Duration) {
			if now == c.fire && now > 0 && must.Get(p.Fire(nemesis.Firing{Trigger: p.Triggers()[0].ID, Node: "a", Time: now})).Decision == 0 {
				t.Errorf("%s: the event brought no strike", c.ops)
			}
		})
		if strings.Join(got, ", ") != c.want || len(p.Departures()) != c.departures || p.Missed() != c.missed {
			t.Errorf("%s: got %v and %q, want %s", c.ops, got, p.Departures(), c.want)
		}
	}
}

func TestThePlayerAsksForItsOwnValues(t *testing.T) {
	p := must.Get(NewPlayer(must.Get(Parse([]byte(`{:ops [{:at 0 :f :drain :value "b" :offered? true}
		{:at 0 :f :drain :value "a" :offered? true} {:at 0 :f :drain :value "b" :offered? true}]}`))), narrowTest()))
	// Like the adapter, this test offers one op, and hears of a preference only with a reply.
	offer := nemesis.Offer{F: edn.Keyword("drain"), Value: edn.String("c")}
	var got []string
	for now := time.Duration(0); now < time.Second; now += poll {
		decision := must.Get(p.Next(nemesis.Request{Time: now, Offers: []nemesis.Offer{offer}}))
		if decision.Prefer != nil {
			offer = *decision.Prefer
		}
		if op := decision.Op; op != nil {
			got = append(got, op.Value.Text+offer.Value.Text)
			event := edn.Op{Process: edn.Nemesis, Decision: op.Decision}
			must.Do(p.AddOps(0, []edn.Op{event, event}))
		}
	}
	if want := []string{"bb", "aa", "bb"}; !slices.Equal(got, want) || len(p.Departures()) > 0 {
		t.Errorf("the values run and preferred meanwhile are %q, want %q; departures: %q", got, want, p.Departures())
	}
}

func TestAStrikeSaysWhatBecomesOfTheFrozenNode(t *testing.T) {
	test := nemesis.Setup{Nodes: []string{"a", "b", "c"}, Faults: target.Faults(), Triggers: true}
	for op, want := range map[string]nemesis.Strike{
		`:f :kill :value ["a"]`:           {Decision: 1, Kills: true, Hold: hold.Longest},
		`:f :pause :value :all`:           {Decision: 1, Pauses: true, Hold: hold.Longest},
		`:f :kill :value ["b"]`:           {Decision: 1, Hold: hold.For(0)},
		`:f :start-partition :value :one`: {Decision: 1, Hold: hold.For(0)},
	} {
		p := must.Get(NewPlayer(must.Get(Parse([]byte(`{:ops [{:at 0 :on {:kind "k" :freeze? true} `+op+`}]}`))), test))
		armed := must.Get(p.Next(nemesis.Request{})).Triggers[0]
		if got := must.Get(p.Fire(nemesis.Firing{Trigger: armed.ID, Node: "a", Frozen: true})); got != want {
			t.Errorf("%s: got %+v, want %+v", op, got, want)
		}
	}
}

func TestTheSuitesSchedulesAreAllowed(t *testing.T) {
	test := nemesis.Setup{Nodes: []string{"n1", "n2", "n3"}, Faults: target.Faults()}
	for file, faults := range map[string]int{
		"etcd/stale-read": 1, "etcd/watch-goes-back": 2, "etcd/status-after-removal": 3, "dqlite/rollback-crash": 2,
	} {
		if s, err := must.Get(Load("../../jepsen-tests/" + file + ".edn")).Checked(test); err != nil || s.Faults(test) != faults {
			t.Errorf("%s: %v:\n%s", file, err, s)
		}
	}
}
