package nemesis

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"qnemesis/edn"
)

// Limits on a test, above any that we know of.
const (
	maxNodes  = 256
	maxFaults = 256
	maxValues = 1024
	maxOffers = 1024
)

// checked returns a copy of the setup with its defaults filled in.
func (s Setup) checked() (Setup, error) {
	if err := s.checkLimits(); err != nil {
		return s, err
	}
	s.Nodes, s.Faults = slices.Clone(s.Nodes), slices.Clone(s.Faults)
	if s.Concurrency == 0 {
		s.Concurrency = len(s.Nodes)
	}
	for i, node := range s.Nodes {
		if node == "" || slices.Index(s.Nodes, node) != i {
			return s, fmt.Errorf(":nodes has an empty or repeated name, %q", node)
		}
	}
	for _, part := range s.Without {
		if !slices.Contains(Parts(), part) {
			return s, fmt.Errorf(":without has %q; the parts are %v", part, Parts())
		}
	}
	for i := range s.Faults {
		if err := s.checkFault(i); err != nil {
			return s, fmt.Errorf("fault %d: %w", i, err)
		}
	}
	return s, nil
}

func (s *Setup) checkLimits() error {
	switch {
	case s.Name == "":
		return errors.New(":name is missing")
	case len(s.Nodes) == 0 || len(s.Nodes) > maxNodes:
		return fmt.Errorf(":nodes has %d names; it needs 1 to %d", len(s.Nodes), maxNodes)
	case s.Concurrency < 0:
		return fmt.Errorf(":concurrency is %d; it can't be negative", s.Concurrency)
	case len(s.Faults) > maxFaults || len(s.Healing) > maxFaults:
		return fmt.Errorf("too many :faults or :healing ops; the limit is %d", maxFaults)
	case !(s.FaultRate >= 0) || math.IsInf(s.FaultRate, 0):
		return fmt.Errorf(":fault-rate is %v; it must be a positive number of faults per minute", s.FaultRate)
	}
	return checkTime(":recovery-limit", s.RecoveryLimit)
}

func (s *Setup) checkFault(i int) error {
	fault := &s.Faults[i]
	name := fault.F.Name()
	switch {
	case fault.F.IsZero():
		return errors.New(":f is missing")
	case s.faultNamed(name) != i:
		return fmt.Errorf("%v is listed twice", fault.F)
	case len(fault.Values) > maxValues:
		return fmt.Errorf("%v has %d :values; the limit is %d", fault.F, len(fault.Values), maxValues)
	case fault.Undo != nil && fault.Undo.F.IsZero():
		return fmt.Errorf("the :undo of %v has no :f", fault.F)
	case fault.Undo != nil && s.faultNamed(fault.Undo.F.Name()) >= 0:
		return fmt.Errorf("%v is both a fault and the :undo of %v", fault.Undo.F, fault.F)
	}
	switch fault.Effect = fault.Does(); fault.Effect {
	case Kill, Pause, Partition, "":
	default:
		return fmt.Errorf(":effect is %q; it must be :kill, :pause or :partition", fault.Effect)
	}
	return nil
}

// faultNamed returns the position of a fault in the catalogue, or -1.
func (s *Setup) faultNamed(f string) int {
	return slices.IndexFunc(s.Faults, func(fault Fault) bool { return fault.F.Name() == f })
}

// Does returns the fault's Effect, or the default for its name.
func (f *Fault) Does() Effect {
	return cmp.Or(f.Effect, map[string]Effect{"kill": Kill, "pause": Pause, "start-partition": Partition}[f.F.Name()])
}

func (f *Fault) undoneBy(op string) bool { return f.Undo != nil && f.Undo.F.Name() == op }

// nodesIn returns the test's nodes that a value names, at any depth.
func (s *Setup) nodesIn(value edn.Value) []int {
	var nodes []int
	var walk func(edn.Value)
	walk = func(v edn.Value) {
		if v.Kind == edn.KindString || v.Kind == edn.KindKeyword {
			if node := slices.Index(s.Nodes, v.Text); node >= 0 && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
		for _, item := range v.Items {
			walk(item)
		}
	}
	walk(value)
	slices.Sort(nodes)
	return nodes
}

func (s *Setup) nodeNames(nodes []int) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = s.Nodes[node]
	}
	return names
}
