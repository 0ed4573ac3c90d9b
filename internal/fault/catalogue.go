// Package fault knows a test's faults: which it has, which nodes they hit,
// which are in force, and which could come next. All of it is read from the
// setup and the history, whoever chose the faults. It is pure.
package fault

import (
	"slices"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

// Catalogue is a test's nodes, and the faults that it listed at its start. Both are known by position.
type Catalogue struct {
	Nodes  []string
	Faults []protocol.Fault
}

// CatalogueOf returns a setup's catalogue, with each fault's effect filled in.
func CatalogueOf(setup protocol.Setup) *Catalogue {
	c := &Catalogue{Nodes: setup.Nodes, Faults: slices.Clone(setup.Faults)}
	for i := range c.Faults {
		c.Faults[i].Effect = c.Faults[i].Does()
	}
	return c
}

// Position returns that of the fault with an :f, or -1.
func (c *Catalogue) Position(f string) int {
	return slices.IndexFunc(c.Faults, func(fault protocol.Fault) bool { return fault.F.Name() == f })
}

// Fault returns the fault with an :f, or nil.
func (c *Catalogue) Fault(f string) *protocol.Fault {
	if i := c.Position(f); i >= 0 {
		return &c.Faults[i]
	}
	return nil
}

// Effect returns that of the fault with an :f, or none.
func (c *Catalogue) Effect(f string) protocol.Effect {
	if fault := c.Fault(f); fault != nil {
		return fault.Effect
	}
	return ""
}

// Undo returns the undo with an :f, or nil.
func (c *Catalogue) Undo(f string) *protocol.Undo {
	for i := range c.Faults {
		if c.Undoes(f, i) {
			return c.Faults[i].Undo
		}
	}
	return nil
}

// Undoes reports whether an :f is the undo of a fault.
func (c *Catalogue) Undoes(f string, fault int) bool {
	undo := c.Faults[fault].Undo
	return undo != nil && undo.F.Name() == f
}

// goBetweens are the keys of a node that only carries an op out, as in {:node "n3", :via "n1"}.
var goBetweens = []string{"via", "through", "using", "coordinator"}

// NodesIn returns the nodes that a value names, at any depth, other than as a go-between.
func (c *Catalogue) NodesIn(value edn.Value) []int {
	var nodes []int
	var walk func(edn.Value)
	walk = func(v edn.Value) {
		if v.Kind == edn.KindString || v.Kind == edn.KindKeyword {
			if node := slices.Index(c.Nodes, v.Text); node >= 0 && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
		for i, item := range v.Items {
			if v.Kind != edn.KindMap || i%2 == 0 || !slices.Contains(goBetweens, v.Items[i-1].Name()) {
				walk(item)
			}
		}
	}
	walk(value)
	slices.Sort(nodes)
	return nodes
}

// Names returns the names of nodes.
func (c *Catalogue) Names(nodes []int) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = c.Nodes[node]
	}
	return names
}

func union(a, b []int) []int {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}
