package fault

import (
	"math/rand/v2"
	"slices"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

// Jepsen's ring is a fixed shape only up to this many nodes.
const largestRing = 5

// AnySubset is the reach of the node spec nil.
const AnySubset = -1

// reach returns how many of n nodes a spec of jepsen.nemesis.combined hits (for
// a partition, the smaller side), and false for a value to pass on as it is.
func reach(effect protocol.Effect, spec edn.Value, n int) (int, bool) {
	if effect == "" {
		return 0, false
	}
	if spec.IsZero() {
		return AnySubset, effect != protocol.Partition
	}
	switch name := spec.Name(); {
	case name == "one":
		return 1, true
	case name == "minority-third":
		return (n - 1) / 3, true
	case effect == protocol.Partition && name == "majority":
		return n / 2, true
	case effect == protocol.Partition:
		return n, name == "majorities-ring" && n <= largestRing
	case name == "minority":
		return n / 2, true
	case name == "majority":
		return n/2 + 1, true
	default:
		return n, name == "all"
	}
}

// target replaces a spec by one of the values that Jepsen could have made of
// it, hitting the nodes at the front of order.
func (c *Catalogue) target(fault *protocol.Fault, spec edn.Value, order []int, random *rand.Rand) edn.Value {
	count, ok := reach(fault.Effect, spec, len(order))
	switch {
	case !ok || spec.Name() == "all":
		return spec
	case count == AnySubset:
		return edn.Vector(c.nodeValues(order[:1+random.IntN(len(order))])...)
	case fault.Effect != protocol.Partition:
		return edn.Vector(c.nodeValues(order[:count])...)
	case spec.Name() == "majorities-ring":
		return c.grudge(order, func(i int) []int {
			majority := len(order)/2 + 1
			ring := slices.Concat(order, order, order)
			return ring[len(order)+i-majority/2+majority:][:len(order)-majority]
		})
	default:
		return c.grudge(order, func(i int) []int {
			if i < count {
				return order[count:]
			}
			return order[:count]
		})
	}
}

// grudge maps each node to those that it drops, given by its place in order.
func (c *Catalogue) grudge(order []int, drops func(place int) []int) edn.Value {
	var entries []edn.Value
	for node, name := range c.Nodes {
		entries = append(entries, edn.String(name), edn.Set(c.nodeValues(drops(slices.Index(order, node)))...))
	}
	return edn.Map(entries...)
}

func (c *Catalogue) nodeValues(nodes []int) []edn.Value {
	values := make([]edn.Value, len(nodes))
	for i, node := range slices.Sorted(slices.Values(nodes)) {
		values[i] = edn.String(c.Nodes[node])
	}
	return values
}

// Victims returns the nodes that a fault hit, going by an op's value. In a
// partition they are the nodes that are cut off from the most others.
func (c *Catalogue) Victims(effect protocol.Effect, value edn.Value) []int {
	if effect != protocol.Partition {
		if effect != "" && value.Name() == "all" {
			return everyNode(len(c.Nodes))
		}
		return c.NodesIn(value)
	}
	if value = grudgeIn(value); value.Kind != edn.KindMap {
		return nil
	}
	var victims []int
	most := 1
	for entry := range slices.Chunk(value.Items, 2) {
		node, dropped := slices.Index(c.Nodes, entry[0].Name()), len(entry[1].Items)
		if node >= 0 && dropped > most {
			victims, most = nil, dropped
		}
		if node >= 0 && dropped == most {
			victims = append(victims, node)
		}
	}
	slices.Sort(victims)
	return victims
}

// grudgeIn unwraps the [:isolated grudge] that a partition completes with.
func grudgeIn(value edn.Value) edn.Value {
	if value.Kind == edn.KindVector && len(value.Items) == 2 {
		return value.Items[1]
	}
	return value
}

func everyNode(count int) []int {
	nodes := make([]int, count)
	for node := range nodes {
		nodes[node] = node
	}
	return nodes
}
