package repro

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/fault"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/repro/schedule"
	"qnemesis/internal/strategy/replay"
	"qnemesis/internal/target"
	"qnemesis/nemesis"
)

func startReplay(text string, test nemesis.Setup) (*engine.Run, *replay.Player) {
	players := replay.New(must.Get(schedule.Parse([]byte(text))).Script)
	return must.Get(engine.NewCampaign(protocol.Replay, players).Start("r", test)), players.Player("r")
}

// played polls a player as the adapter does, and returns the ops that it gave.
func played(p *engine.Run, offers []nemesis.Offer, at func(now time.Duration)) (ops []string) {
	for now := time.Duration(0); now < 2*time.Minute; now += time.Second {
		op := must.Get(p.Next(nemesis.Request{Time: now, Offers: offers})).Op
		if op != nil {
			ops = append(ops, fmt.Sprint(now.Seconds(), " ", op.F.Name()))
			event := edn.Op{Time: now, Type: edn.Info, Process: edn.Nemesis, F: op.F.Name(), Decision: op.Decision}
			must.Do(p.AddOps(nemesis.Unnumbered, []edn.Op{event, event}))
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
		p, player := startReplay("{:until 50 :ops ["+c.ops+"]}", narrowTest())
		got := played(p, offers, func(now time.Duration) {
			if now == c.fire && now > 0 && must.Get(p.Fire(nemesis.Firing{Trigger: p.Triggers()[0].ID, Node: "a", Time: now})).Decision == 0 {
				t.Errorf("%s: the event brought no strike", c.ops)
			}
		})
		if strings.Join(got, ", ") != c.want || len(player.Departures()) != c.departures || player.Missed() != c.missed {
			t.Errorf("%s: got %v and %q, want %s", c.ops, got, player.Departures(), c.want)
		}
	}
}

func TestThePlayerAsksForItsOwnValues(t *testing.T) {
	p, player := startReplay(`{:ops [{:at 0 :f :drain :value "b" :offered? true}
		{:at 0 :f :drain :value "a" :offered? true} {:at 0 :f :drain :value "b" :offered? true}]}`, narrowTest())
	// Like the adapter, this test offers one op, and hears of a preference only with a reply.
	offer := nemesis.Offer{F: edn.Keyword("drain"), Value: edn.String("c")}
	var got []string
	for now := time.Duration(0); now < time.Second; now += 100 * time.Millisecond {
		decision := must.Get(p.Next(nemesis.Request{Time: now, Offers: []nemesis.Offer{offer}}))
		if decision.Prefer != nil {
			offer = *decision.Prefer
		}
		if op := decision.Op; op != nil {
			got = append(got, op.Value.Text+offer.Value.Text)
			event := edn.Op{Time: now, Type: edn.Info, Process: edn.Nemesis, F: op.F.Name(), Decision: op.Decision}
			must.Do(p.AddOps(nemesis.Unnumbered, []edn.Op{event, event}))
		}
	}
	if want := []string{"bb", "aa", "bb"}; !slices.Equal(got, want) || len(player.Departures()) > 0 {
		t.Errorf("the values run and preferred meanwhile are %q, want %q; departures: %q", got, want, player.Departures())
	}
}

func TestAStrikeSaysWhatBecomesOfTheFrozenNode(t *testing.T) {
	test := nemesis.Setup{Name: "wide", Nodes: []string{"a", "b", "c"}, Faults: target.Faults(), Triggers: true}
	for op, want := range map[string]nemesis.Strike{
		`:f :kill :value ["a"]`:           {Decision: 1, Kills: true, Hold: fault.LongestHold},
		`:f :pause :value :all`:           {Decision: 1, Pauses: true, Hold: fault.LongestHold},
		`:f :kill :value ["b"]`:           {Decision: 1, Hold: fault.HoldFor(0)},
		`:f :start-partition :value :one`: {Decision: 1, Hold: fault.HoldFor(0)},
	} {
		p, _ := startReplay(`{:ops [{:at 0 :on {:kind "k" :freeze? true} `+op+`}]}`, test)
		armed := must.Get(p.Next(nemesis.Request{})).Triggers[0]
		if got := must.Get(p.Fire(nemesis.Firing{Trigger: armed.ID, Node: "a", Frozen: true})); got != want {
			t.Errorf("%s: got %+v, want %+v", op, got, want)
		}
	}
}

func TestAStrikesPastIsArmedAndKeptForItsOwnSchedule(t *testing.T) {
	test := narrowTest()
	test.After = true
	p, _ := startReplay(`{:ops [{:at 0 :f :kill :value ["a"] :on {:kind "k" :after "j" :within 0.05}}]}`, test)
	want := Event{Kind: "k", Node: "a", After: "j", Within: 50 * time.Millisecond}
	armed := must.Get(p.Next(nemesis.Request{})).Triggers[0]
	if armed.After != want.After || armed.Within != want.Within {
		t.Fatalf("armed %+v", armed)
	}
	must.Get(p.Fire(nemesis.Firing{Trigger: armed.ID, Node: "a"}))
	played(p, nil, func(time.Duration) {})
	strike := p.Drain().Steps[0]
	strike.Value = `["a"]` // played leaves it out of the history
	if got := must.Get(schedule.Of(test, []nemesis.Step{strike}, time.Minute)).Ops[0].On; got == nil || *got != want {
		t.Errorf("the run's own schedule waits for %+v", got)
	}
}
