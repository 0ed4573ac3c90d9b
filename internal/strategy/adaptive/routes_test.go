package adaptive_test

import (
	"strings"
	"testing"
	"time"

	"qnemesis/internal/protocol"
)

// timesReached counts an event that comes only as a node is restarted during a partition and a pause.
func timesReached(t *testing.T, without ...protocol.Part) (reached, returns int) {
	for seed := range int64(4) {
		x := triggeredTest(t, protocol.Adaptive, 0, 1, 2)
		rerunWith(x, func(setup *protocol.Setup) { setup.Seed, setup.Without = seed, without })
		x.Events = func(op protocol.Op) []string {
			if op.F.Name() == "start" && len(suffering(x, "start-partition", "stop-partition")) > 0 && len(suffering(x, "pause", "resume")) > 0 {
				reached++
				return []string{"file:rare"}
			}
			return []string{"file:after " + op.F.Name()}
		}
		eachTrigger(x, 30*time.Minute, func(trigger protocol.Trigger) {
			if trigger.Kind != "file:rare" {
				_, err := x.Run.Fire(protocol.Firing{Trigger: trigger.ID, Node: "n2", Time: x.Now, Frozen: trigger.Freeze})
				x.Must(err)
			}
		})
		for _, step := range x.Steps {
			if strings.HasSuffix(step.Why, "to go back to file:rare") {
				returns++
			}
		}
	}
	return reached, returns
}

func TestItGoesBackToARareEventOnPurpose(t *testing.T) {
	reached, returns := timesReached(t)
	byChance, none := timesReached(t, protocol.Summaries)
	t.Logf("reached %d times with %d steps towards it, and %d times with %d", reached, returns, byChance, none)
	if returns == 0 || none > 0 || 10*reached < 11*byChance {
		t.Error("going back should reach it more often than chance does")
	}
}
