package finding

import (
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/protocol"
)

func TestARemovalThatTimedOutMayHaveHappened(t *testing.T) {
	type span struct{ from, to time.Duration }
	// The removal is at 10 s. Times are in seconds.
	for name, c := range map[string]struct {
		pauses   []span
		exits    []time.Duration
		findings int
	}{
		"the node hears of it soon":           {nil, []time.Duration{35}, 0},
		"it exits long after":                 {nil, []time.Duration{45}, 1},
		"faults keep it from hearing":         {[]span{{11, 30}, {31, 70}}, []time.Duration{75}, 0},
		"the calm between faults adds up":     {[]span{{25, 30}, {40, 70}}, []time.Duration{80}, 1},
		"a later fault doesn't bring it back": {[]span{{50, 70}}, []time.Duration{60}, 1},
		"it left, and exits when restarted":   {nil, []time.Duration{15, 90}, 0},
	} {
		x := newTrial()
		for _, at := range c.exits {
			x.Suspect(0, []protocol.Crash{{Time: at * time.Second, Kind: protocol.Exit, Summary: "db exited with status 0"}})
		}
		x.now = 10 * time.Second
		x.attempt("remove-node", `"n1"`, true)
		for _, pause := range c.pauses {
			x.now = pause.from * time.Second
			x.nemesis("pause", `["n2"]`)
			x.now = pause.to * time.Second
			x.nemesis("resume", `:all`)
		}
		x.now = 100 * time.Second
		x.client("write", edn.Fail)
		if x.finish(); len(x.Findings()) != c.findings {
			t.Errorf("%s: the findings are %+v", name, x.Findings())
		}
	}
}
