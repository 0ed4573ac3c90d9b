package enginetest

import (
	"fmt"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

// PlantedFindsNoTarget is a Result by which :planted did nothing, whatever comes after it.
func PlantedFindsNoTarget(op protocol.Op) edn.Value {
	if op.F.Name() == "planted" {
		return edn.Keyword("no-target")
	}
	return edn.Value{}
}

// Planted has five faults, of which only :planted brings about anything new.
func Planted(t fataler, name protocol.Strategy, seed int64) *Test {
	setup := protocol.Setup{Name: "planted", Nodes: FiveNodes, Seed: seed}
	for _, f := range Keywords("a", "b", "planted", "c", "d") {
		setup.Faults = append(setup.Faults, protocol.Fault{F: f})
	}
	x := Start(t, name, setup)
	x.Events = func(op protocol.Op) []string {
		if op.F.Name() != "planted" {
			return []string{"tick"}
		}
		return []string{"tick", fmt.Sprint("x", op.Decision%101), fmt.Sprint("y", op.Decision%103)}
	}
	return x
}
