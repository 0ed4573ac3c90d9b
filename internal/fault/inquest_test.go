package fault

import (
	"testing"
	"time"

	"qnemesis/internal/protocol"
	"qnemesis/timeline"
)

func TestPacketsRefuteAPauseOnlyIfItsProcessSentThem(t *testing.T) {
	for later, ineffective := range map[string]int64{``: 1, `:kill ["n1"] 2.2 :kill nil 2.3 :start :all 2.4 :start nil 2.5`: 0} {
		setup := testOf(1)
		setup.Faults = append(setup.Faults, protocol.Fault{F: form(":pause"), Values: form("[:all]").Items, Undo: &protocol.Undo{F: form(":resume")}})
		l := NewLedger(setup)
		send := func(at time.Duration) {
			l.Witness([]timeline.Event{{Time: at, Send: uint64(at)}}, func(timeline.Kind) string { return "net:send 2380 small" })
		}
		send(time.Second)
		enter(l, `:pause ["n1"] 2 :pause nil 2.1 `+later)
		send(3 * time.Second)
		l.Conclude(func(int) time.Duration { return 4 * time.Second }, false)
		if got := l.Counts().Ineffective; got != ineffective {
			t.Errorf("with %q after the pause, %d faults were ineffective; want %d", later, got, ineffective)
		}
	}
}
