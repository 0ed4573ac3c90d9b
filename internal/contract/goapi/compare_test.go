package goapi

import (
	"go/types"
	"strings"
	"testing"

	"qnemesis/internal/must"
)

const definitions = `
type Effect string
const Kill Effect = "kill"
const Epsilon, Whole, Letter = 0.7, 2.0, 'a'
type Fault struct {
	Effect Effect ` + "`edn:\"effect\" json:\"effect,omitempty\"`" + `
	Count  int
	Detail detail
	secret int
}
func (f Fault) Name() string
func (f *Fault) Reset(to []Fault)
type detail struct { Depth int ` + "`json:\"depth\"`" + ` }
type Player interface { Play(Fault) error }
type Carrier[V any] struct { Last V }
func (c *Carrier[V]) Visit(V) Carrier[V]
func Parse(text string) (Carrier[Fault], error)
`

const aliases = `
import "m/internal/protocol"
type (
	Effect         = protocol.Effect
	Fault          = protocol.Fault
	Player         = protocol.Player
	Carrier[V any] = protocol.Carrier[V]
)
const Kill, Epsilon, Whole, Letter = protocol.Kill, protocol.Epsilon, protocol.Whole, protocol.Letter
func Parse(text string) (Carrier[protocol.Fault], error)
`

func listSources(sources Listings) Listings {
	packages := sources.importer(nil)
	return List("m", []*types.Package{must.Get(packages.Import("m/core")), must.Get(packages.Import("m/server"))})
}

func inPlace(definitions string) Listings {
	return listSources(Listings{
		"m/core":   "package core" + definitions,
		"m/server": `package server; import "m/core"; func Serve(core.Fault)`,
	})
}

func moved(definitions string) Listings {
	return listSources(Listings{
		"m/internal/protocol": "package protocol" + definitions,
		"m/core":              "package core" + aliases,
		"m/server":            `package server; import "m/internal/protocol"; func Serve(protocol.Fault)`,
	})
}

func TestAMoveBehindAliasesLeavesTheListingAlone(t *testing.T) {
	after := moved(definitions)
	for path, before := range inPlace(definitions) {
		if after[path] != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after[path])
		}
	}
}

func TestBreaks(t *testing.T) {
	released := inPlace(definitions)
	for _, c := range []struct{ old, new, complaint string }{
		{"secret int", "Added *Added }\ntype Added struct { Next *Added", ""},
		{"Count  int", "Count int; Added *struct{ Effect }", ""},
		{"secret int", "renamed string", ""},
		{"Reset(to", "Reset(from", ""},
		{"type Player", "func (Fault) Added()\ntype Player", ""},
		{"Count  int", "", "Fault.Count: removed"},
		{"Count  int", "Count int64", "Fault.Count: changed from int to int64"},
		{`edn:"effect"`, `edn:"kind"`, `Fault.Effect: edn tag changed from "effect" to "kind"`},
		{",omitempty", "", "Fault.Effect: json tag changed"},
		{`json:"depth"`, `json:"deep"`, "Depth: json tag changed"},
		{"Depth int", "Height int", "Depth: removed"},
		{"secret int", "secret []int", "old is comparable, new is not"},
		{"func (f Fault) Name() string", "", "Name: removed"},
		{"(f Fault) Name", "(f *Fault) Name", "Name: removed"},
		{"to []Fault", "to ...Fault", "Reset: changed"},
		{"Play(Fault) error", "Play(Fault) error; Stop()", "Player.Stop: added"},
		{"Visit(V)", "Visit(int)", "Visit: changed"},
		{`"kill"`, `"stop"`, `Kill: value changed from "kill" to "stop"`},
		{"0.7", "0.70000001", "Epsilon: value changed"},
		{"2.0", "2", "Whole: changed from untyped float to untyped int"},
	} {
		changed := strings.Replace(definitions, c.old, c.new, 1)
		if changed == definitions {
			t.Fatalf("there is no %q", c.old)
		}
		for how, today := range map[string]Listings{"in place": inPlace(changed), "moved": moved(changed)} {
			got := strings.Join(append(must.Get(Breaks("m/core", released, today, nil)), must.Get(Breaks("m/server", released, today, nil))...), "\n")
			if (got == "") != (c.complaint == "") || !strings.Contains(got, c.complaint) {
				t.Errorf("%q to %q, %s: got %q, want %q", c.old, c.new, how, got, c.complaint)
			}
		}
	}
}

func TestANameThatStopsMeaningTheSameTypeBreaks(t *testing.T) {
	today := listSources(Listings{
		"m/internal/protocol": "package protocol" + definitions,
		"m/core":              "package core" + strings.Replace(aliases, "Effect         = ", "Effect ", 1),
		"m/server":            "package server",
	})
	for path, complaint := range map[string]string{"m/core": "Fault.Effect: changed", "m/server": "Serve: removed"} {
		if got := strings.Join(must.Get(Breaks(path, inPlace(definitions), today, nil)), "\n"); !strings.Contains(got, complaint) {
			t.Errorf("%s: got %q, want %q", path, got, complaint)
		}
	}
}
