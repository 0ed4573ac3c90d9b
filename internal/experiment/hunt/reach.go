package hunt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"qnemesis/nemesis"
)

// mostUnstruck bounds the kinds that the text names. The JSON has them all.
const mostUnstruck = 5

// Reach has each kind of event that was seen inside nodes, with the faults that have struck just after it, sorted.
type Reach map[string][]string

func reachOf(doc nemesis.Document) Reach {
	reach := Reach{}
	for _, kind := range doc.Unstruck {
		reach[kind] = []string{}
	}
	for _, pair := range doc.Struck {
		reach[pair.Kind] = append(reach[pair.Kind], pair.Fault)
	}
	return reach
}

// beyond returns the kinds of which r has news for known.
func (r Reach) beyond(known Reach) Reach {
	news := maps.Clone(r)
	maps.DeleteFunc(news, func(kind string, faults []string) bool {
		old, seen := known[kind]
		return seen && !slices.ContainsFunc(faults, func(f string) bool { return !slices.Contains(old, f) })
	})
	return news
}

func (r Reach) add(more Reach) {
	for kind, faults := range more {
		all := append(append([]string{}, r[kind]...), faults...)
		slices.Sort(all)
		r[kind] = slices.Compact(all)
	}
}

func (r Reach) inWords() string {
	if len(r) == 0 {
		return "no event from inside a node, which needs the agent"
	}
	never := slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(kind string) bool { return len(r[kind]) > 0 })
	words := fmt.Sprintf("%s of event, and %d of them struck by a fault", plural(len(r), "kind"), len(r)-len(never))
	if len(never) > mostUnstruck {
		never = append(never[:mostUnstruck], fmt.Sprintf("and %d more, which --json lists", len(never)-mostUnstruck))
	}
	if len(never) > 0 {
		words += ". Never struck: " + strings.Join(never, "; ")
	}
	return words
}
