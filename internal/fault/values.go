package fault

import (
	"slices"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

// Allows reports whether a value is one of a fault's own, or what Jepsen could make of one.
func (c *Catalogue) Allows(fault *protocol.Fault, value edn.Value) bool {
	if len(fault.Values) == 0 {
		return value.IsZero()
	}
	return slices.ContainsFunc(fault.Values, func(spec edn.Value) bool {
		switch effect := fault.Effect; {
		case spec.Name() == value.Name():
			return true
		case effect == protocol.Partition:
			return isPartition(spec.Name(), c.Nodes, value)
		default:
			return effect != "" && isNodeList(spec.Name(), c.Nodes, value)
		}
	})
}

// HitsOne reports whether a value names a single node, or cuts one off.
func (c *Catalogue) HitsOne(value edn.Value) bool {
	return isNodeList("one", c.Nodes, value) || isPartition("one", c.Nodes, value)
}

// namesIn returns a collection's nodes, sorted, and whether it holds only distinct nodes.
func namesIn(nodes []string, list edn.Value) (names []string, ok bool) {
	for _, item := range list.Items {
		if !slices.Contains(nodes, item.Name()) || slices.Contains(names, item.Name()) {
			return nil, false
		}
		names = append(names, item.Name())
	}
	slices.Sort(names)
	return names, list.Kind == edn.KindVector || list.Kind == edn.KindList || list.Kind == edn.KindSet
}

func isNodeList(spec string, nodes []string, value edn.Value) bool {
	names, ok := namesIn(nodes, value)
	n := len(nodes)
	sizes := map[string]int{"one": 1, "minority-third": (n - 1) / 3, "minority": n / 2, "majority": n/2 + 1, "all": n, "nil": max(1, len(names))}
	size, known := sizes[spec]
	return ok && known && size == len(names)
}

// grudge maps each node to the sorted nodes whose packets it drops.
type grudge map[string][]string

func isPartition(spec string, nodes []string, value edn.Value) bool {
	if value.Kind != edn.KindMap {
		return false
	}
	drops, n := grudge{}, len(nodes)
	for entry := range slices.Chunk(value.Items, 2) {
		node := entry[0].Name()
		dropped, ok := namesIn(nodes, entry[1])
		if !ok || !slices.Contains(nodes, node) || slices.Contains(dropped, node) {
			return false
		}
		drops[node] = dropped
	}
	if spec == "majorities-ring" {
		return drops.isRing(nodes)
	}
	size, known := map[string]int{"one": 1, "minority-third": (n - 1) / 3, "majority": n / 2}[spec]
	return known && drops.isSplit(nodes, size)
}

// isSplit reports whether size nodes and the rest are cut off from each other.
func (g grudge) isSplit(nodes []string, size int) bool {
	far := g[nodes[0]]
	for _, a := range nodes {
		for _, b := range nodes {
			if apart := slices.Contains(far, a) != slices.Contains(far, b); apart != slices.Contains(g[a], b) {
				return false
			}
		}
	}
	return len(far) == size || len(far) == len(nodes)-size
}

// isRing reports whether each node hears, and is heard by, a bare majority.
// Jepsen's ring is that shape only up to five nodes.
func (g grudge) isRing(nodes []string) bool {
	majority, dropped := len(nodes)/2+1, map[string]int{}
	for _, a := range nodes {
		for _, b := range g[a] {
			if dropped[b]++; majority%2 == 1 && !slices.Contains(g[b], a) {
				return false
			}
		}
	}
	uneven := func(node string) bool { return len(g[node]) != len(nodes)-majority || dropped[node] != len(g[node]) }
	return len(nodes) <= largestRing && !slices.ContainsFunc(nodes, uneven)
}
