package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
)

func form(text string) edn.Value { return must.Get(edn.Parse([]byte(text))) }

func testOf(nodes int) protocol.Setup {
	setup := protocol.Setup{Faults: []protocol.Fault{
		{F: form(":kill"), Values: form("[nil :one :minority :minority-third :majority :all :primaries]").Items, Undo: &protocol.Undo{F: form(":start"), Value: form(":all")}},
		{F: form(":start-partition"), Values: form("[:one :minority-third :majority :majorities-ring]").Items, Undo: &protocol.Undo{F: form(":stop-partition")}},
	}}
	for i := range nodes {
		setup.Nodes = append(setup.Nodes, fmt.Sprint("n", i+1))
	}
	return setup
}

// enter adds the entries of the nemesis, written as :f, value and seconds.
func enter(l *Ledger, entries string) {
	for entry := range slices.Chunk(form("["+entries+"]").Items, 3) {
		op := edn.Op{Type: edn.Info, F: entry[0].Name(), Value: entry[1], Errored: entry[1].Name() == "threw"}
		l.Add(&op, must.Get(time.ParseDuration(entry[2].Text+"s")), func(Outcome) {}, func(Op) {})
	}
}

func TestWhateverIsProposedIsLegalAndHitsWhomItIsAimedAt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(1, 9).Draw(t, "nodes")
		now := NewLedger(testOf(nodes)).Condition()
		choice := rapid.SampledFrom(now.Menu().Choices(now, nil)).Draw(t, "choice")
		aim := Aim{Preferred: []int{rapid.IntRange(0, nodes-1).Draw(t, "aim")}}
		op := now.Propose(choice, nil, aim, rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
		if op == nil {
			return
		}
		if err := now.Check(op, nil); err != nil {
			t.Fatalf("%v %v: %v", op.F, op.Value, err)
		}
		if hit := now.After(op).Stopped(); choice.Targeted && choice.Reach != 0 && choice.Group == "kill" && !slices.Contains(hit, aim.Preferred[0]) {
			t.Fatalf("%v hit %v", op.Value, hit)
		}
		if now.After(op).Check(op, nil) == nil || !now.Healed() {
			t.Fatalf("%v can be repeated unhealed, or proposing it changed the condition", op.F)
		}
	})
}

func TestTheHistorySaysWhichNodesAreDown(t *testing.T) {
	const killTwo = `:kill :majority 1  :kill {"n1" :killed "n3" :killed} 2 `
	for entries, want := range map[string][]int{
		killTwo:                                  {0, 2},
		killTwo + `:start :all 3  :start :all 4`: nil,
		killTwo + `:start ["n1"] 3  :start ["n1"] 4`:   {2},
		killTwo + `:start :all 3  :start :threw 4`:     {0, 2},
		`:kill ["n2"] 1  :kill :threw 2`:               {1},
		`:kill ["n2"] 1  :start :all 2  :start :all 3`: nil,
	} {
		l := NewLedger(testOf(3))
		enter(l, entries)
		if got := l.Condition().Stopped(); !slices.Equal(got, want) || l.Healed() != (want == nil) {
			t.Errorf("%s: %v are down, want %v", entries, got, want)
		}
	}
}

func TestANodeThatCarriesOutARemovalIsNotRemoved(t *testing.T) {
	for key, healed := range map[string]bool{":via": true, ":also": false} {
		l := NewLedger(testOf(3))
		enter(l, `:remove-node {:node {:name "n3"}, `+key+` "n1"} 1  :remove-node :done 2  :add-node "n3" 3  :add-node :done 4`)
		if l.Healed() != healed {
			t.Errorf("with %s, healed is %v", key, l.Healed())
		}
	}
}
