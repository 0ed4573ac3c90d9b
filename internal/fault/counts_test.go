package fault

import (
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

func TestAHealingThatCameBeforeItsFaultIsNotCounted(t *testing.T) {
	ledger := NewLedger(protocol.Setup{Nodes: []string{"n1"}})
	for _, f := range []string{"del-hot-region", "hot-region", "del-hot-region"} {
		for range 2 {
			ledger.Add(&edn.Op{Type: edn.Info, F: f, Value: edn.String("n1")}, 0, func(Outcome) {}, func(Op) {})
		}
	}
	if got := ledger.Counts().Landed; got != 1 {
		t.Errorf("%d faults landed", got)
	}
}
