package target

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// The :f of the nemesis ops that targets carry out.
const (
	Kill           = "kill"
	PowerLoss      = "power-loss"
	Start          = "start"
	Pause          = "pause"
	Resume         = "resume"
	StartPartition = "start-partition"
	StopPartition  = "stop-partition"
	RemoveNode     = "remove-node"
	AddNode        = "add-node"
)

// Faults is the catalogue of jepsen.nemesis.combined's partition, pause and kill packages.
func Faults() []nemesis.Fault {
	partitionSpecs := keywords("one", "minority-third", "majority", "majorities-ring", "primaries")
	all := edn.Keyword("all")
	return []nemesis.Fault{
		{F: edn.Keyword(StartPartition), Values: partitionSpecs, Undo: &nemesis.Undo{F: edn.Keyword(StopPartition)}},
		{F: edn.Keyword(Pause), Values: nodeSpecs(), Undo: &nemesis.Undo{F: edn.Keyword(Resume), Value: all}},
		{F: edn.Keyword(Kill), Values: nodeSpecs(), Undo: &nemesis.Undo{F: edn.Keyword(Start), Value: all}},
	}
}

// PowerLossFault is that of the adapter's power package.
func PowerLossFault() nemesis.Fault {
	undo := &nemesis.Undo{F: edn.Keyword(Start), Value: edn.Keyword("all")}
	return nemesis.Fault{F: edn.Keyword(PowerLoss), Values: nodeSpecs(), Effect: nemesis.Kill, Undo: undo}
}

// nodeSpecs begin with nil, which is any of the nodes.
func nodeSpecs() []edn.Value {
	return append([]edn.Value{{}}, keywords("one", "minority-third", "minority", "majority", "all", "primaries")...)
}

func keywords(names ...string) []edn.Value {
	values := make([]edn.Value, len(names))
	for i, name := range names {
		values[i] = edn.Keyword(name)
	}
	return values
}

// Grudge maps each node to the nodes whose packets it drops.
type Grudge map[string][]string

// targeter turns the value of a nemesis op into nodes, as Jepsen does.
type targeter struct {
	all       []string
	primaries func() []string
	rand      *rand.Rand
}

func (t targeter) shuffled(nodes []string) []string {
	nodes = slices.Clone(nodes)
	t.rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func (t targeter) nonemptySubset(nodes []string) []string {
	if len(nodes) == 0 {
		return nil
	}
	return t.shuffled(nodes)[:1+t.rand.IntN(len(nodes))]
}

// nodes resolves a node spec, a node's name, or a collection of names.
func (t targeter) nodes(spec edn.Value) ([]string, error) {
	n := len(t.all)
	switch spec.Name() {
	case "nil":
		return t.nonemptySubset(t.all), nil
	case "one":
		return t.shuffled(t.all)[:1], nil
	case "minority":
		return t.shuffled(t.all)[:n/2], nil
	case "majority":
		return t.shuffled(t.all)[:n/2+1], nil
	case "minority-third":
		return t.shuffled(t.all)[:(n-1)/3], nil
	case "primaries":
		return t.nonemptySubset(t.primaries()), nil
	case "all":
		return t.all, nil
	}
	return t.named(spec)
}

func (t targeter) named(names edn.Value) ([]string, error) {
	items := names.Items
	if names.Kind != edn.KindVector && names.Kind != edn.KindList && names.Kind != edn.KindSet {
		items = []edn.Value{names}
	}
	var nodes []string
	for _, item := range items {
		if !slices.Contains(t.all, item.Name()) {
			return nil, fmt.Errorf("%s is not one of the nodes %v", item, t.all)
		}
		if !slices.Contains(nodes, item.Name()) {
			nodes = append(nodes, item.Name())
		}
	}
	return nodes, nil
}

// grudge resolves a partition spec, or reads an explicit grudge.
func (t targeter) grudge(spec edn.Value) (Grudge, error) {
	if spec.Kind == edn.KindMap {
		return t.explicitGrudge(spec)
	}
	nodes := t.shuffled(t.all)
	splitAt := func(i int) Grudge { return t.completeGrudge(nodes[:i], nodes[i:]) }
	switch spec.Name() {
	case "one":
		return splitAt(1), nil
	case "majority":
		return splitAt(len(nodes) / 2), nil
	case "minority-third":
		return splitAt((len(nodes) - 1) / 3), nil
	case "majorities-ring":
		return t.ring(nodes), nil
	case "primaries":
		// As in Jepsen, a primary that isn't chosen is in no component.
		primaries := t.primaries()
		isolated := slices.Collect(slices.Chunk(t.nonemptySubset(primaries), 1))
		others := without(t.all, primaries)
		return t.completeGrudge(append(isolated, others)...), nil
	}
	return nil, fmt.Errorf("%s is neither a partition spec nor a grudge", spec)
}

func (t targeter) explicitGrudge(spec edn.Value) (Grudge, error) {
	grudge := Grudge{}
	for pair := range slices.Chunk(spec.Items, 2) {
		if _, err := t.named(edn.Vector(pair[0])); err != nil {
			return nil, err
		}
		dropped, err := t.named(pair[1])
		if err != nil {
			return nil, err
		}
		grudge[pair[0].Name()] = dropped
	}
	return grudge, nil
}

// completeGrudge cuts each component off from all the others.
func (t targeter) completeGrudge(components ...[]string) Grudge {
	grudge, universe := Grudge{}, slices.Concat(components...)
	slices.Sort(universe)
	for _, component := range components {
		for _, node := range component {
			grudge[node] = without(universe, component)
		}
	}
	return grudge
}

// ring lets each node hear only the majority around it.
func (t targeter) ring(order []string) Grudge {
	grudge, twice, majority := Grudge{}, slices.Concat(order, order), len(order)/2+1
	for i := range order {
		heard := twice[i : i+majority]
		grudge[heard[majority/2]] = without(t.all, heard)
	}
	return grudge
}

func without(nodes, excluded []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return slices.Contains(excluded, n) })
}
