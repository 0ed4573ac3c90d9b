package engine_test

import (
	"testing"

	"qnemesis/internal/engine/enginetest"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
)

func TestNothingIsArmedWhileTheTestTakesNoFaults(t *testing.T) {
	setup := enginetest.CombinedSetup(1)
	setup.Triggers = true
	x := enginetest.Start(t, protocol.Adaptive, setup)
	x.Events = func(op protocol.Op) []string { return []string{"after " + op.F.Name()} }
	standing := x.NextOp()
	for ; len(standing.Triggers) == 0; standing = x.NextOp() {
		x.Follow(standing)
	}
	resting := must.Get(x.Run.Next(protocol.Request{Time: x.Now, Resting: true}))
	if resting.Op != nil || resting.WaitUntil <= x.Now || len(resting.Triggers)+len(x.Run.Triggers()) > 0 {
		t.Errorf("a resting test got %+v, with %+v armed", resting, x.Run.Triggers())
	}
	if again := x.Next(); again.Op.Decision != standing.Op.Decision || len(again.Triggers) != len(standing.Triggers) {
		t.Errorf("it then got %+v, want %+v", again, standing)
	}
}
