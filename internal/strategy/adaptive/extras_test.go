package adaptive_test

import (
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

func TestMostLongFaultsHaveEachOfferedOpBesideThem(t *testing.T) {
	x := partitionsOnly(t, 1, func(*protocol.Setup) {})
	x.Offers = []protocol.Offer{{F: edn.Keyword("compact")}, {F: edn.Keyword("defrag")}, {F: edn.Keyword("flush")}}
	x.RunFor(time.Hour)
	var since time.Duration
	var long, complete int
	beside := map[string]bool{}
	for _, step := range x.Steps {
		switch {
		case step.F == "start-partition":
			since, beside = step.Completed, map[string]bool{}
		case step.F == "stop-partition" && step.Start-since > 8*time.Second:
			if long++; beside["compact"] && beside["defrag"] && beside["flush"] {
				complete++
			}
		default:
			beside[step.F] = true
		}
	}
	if complete < 2*long/3 || complete == long {
		t.Errorf("%d of %d long partitions had all three", complete, long)
	}
}
