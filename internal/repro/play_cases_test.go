package repro

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/engine"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

// playedCase is an entry of testdata/played.edn, which the adapter's player must pass too.
type playedCase struct {
	Name       string    `edn:"name"`
	Schedule   edn.Value `edn:"schedule"`
	KillTakes  int64     `edn:"kill-takes"`
	Lasts      int64     `edn:"lasts"`
	Ran        edn.Value `edn:"ran"`
	Departures []string  `edn:"departures"`
	Missed     int       `edn:"missed"`
}

// offering is the generator that the file describes.
type offering struct {
	bumped bool
	drawn  nemesis.Offer
}

func (o *offering) offers(now time.Duration) []nemesis.Offer {
	offers := []nemesis.Offer{{F: edn.Keyword("bump"), Value: edn.Int(2)}, o.drawn}
	if o.bumped {
		offers[0] = nemesis.Offer{F: edn.Keyword("reset"), Heals: true}
	}
	if now >= 12*time.Second {
		offers = append(offers, nemesis.Offer{F: edn.Keyword("poke")})
	}
	return offers
}

func (o *offering) follow(decision nemesis.Decision) {
	if wish := decision.Prefer; wish != nil && (wish.F.Name() == "drain" || wish.F.Name() == "flush") {
		o.drawn = *wish
	}
	if op := decision.Op; op != nil && (op.F.Name() == "bump" || op.F.Name() == "reset") {
		o.bumped = !o.bumped
	}
}

// play asks ten times a second while the nemesis is free.
func (c playedCase) play(run *engine.Run) edn.Value {
	ran, test := edn.Vector(), offering{drawn: nemesis.Offer{F: edn.Keyword("flush")}}
	for now := time.Duration(0); now < time.Duration(cmp.Or(c.Lasts, 60))*time.Second; now += 100 * time.Millisecond {
		decision := must.Get(run.Next(nemesis.Request{Time: now, Offers: test.offers(now)}))
		test.follow(decision)
		if op := decision.Op; op != nil {
			value := cmp.Or(op.Value, &edn.Value{})
			ran.Items = append(ran.Items, edn.Vector(edn.Int(int64(now/time.Second)), op.F, *value))
			invoked := edn.Op{Time: now, Type: edn.Info, Process: edn.Nemesis, F: op.F.Name(), Decision: op.Decision}
			if op.F.Name() == "kill" {
				now += time.Duration(c.KillTakes) * time.Second
			}
			completed := invoked
			completed.Time = now
			must.Do(run.AddOps(nemesis.Unnumbered, []edn.Op{invoked, completed}))
		}
	}
	return ran
}

func TestThePlayerPassesTheCasesSharedWithTheAdapter(t *testing.T) {
	var cases []playedCase
	if err := edn.EDN.Unmarshal(must.Get(os.ReadFile("testdata/played.edn")), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("got %d cases: %v", len(cases), err)
	}
	test := narrowTest()
	test.Triggers = false
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			run, player := startReplay(c.Schedule.String(), test)
			if ran := c.play(run); ran.String() != c.Ran.String() {
				t.Errorf("ran %v, want %v", ran, c.Ran)
			}
			if !slices.EqualFunc(player.Departures(), c.Departures, strings.Contains) {
				t.Errorf("departures are %q, want %q", player.Departures(), c.Departures)
			}
			if player.Missed() != c.Missed {
				t.Errorf("missed %d faults, want %d", player.Missed(), c.Missed)
			}
		})
	}
}
