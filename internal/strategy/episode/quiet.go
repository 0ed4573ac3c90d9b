package episode

import (
	"time"

	"qnemesis/internal/strategy"
)

// A run's first fault waits for the system to come up. Later it is left healed now and then, for
// long enough to tell a cluster that has recovered from one that works for a moment and then fails for good.
const (
	// startUp is the least time that clients are given for their first success, and clientless that for their first op.
	startUp    = time.Minute
	clientless = 20 * time.Second

	// agentsStart is for the agents to find their processes, since a fault before then could not be checked.
	agentsStart = time.Second
	// The first soak comes firstGap after the first fault. Each is twice as long as the last, and
	// comes after four times the gap, up to the limits. So they take a tenth of a short run, and less of a long one.
	firstSoak, longestSoak = 6 * time.Second, 24 * time.Second
	firstGap, longestGap   = 15 * time.Second, 10 * time.Minute
)

// patience is how long to leave a cluster alone whose clients get nothing.
func patience(v strategy.View) time.Duration {
	if v.Judge().Clients().OK == 0 {
		return max(startUp, v.Judge().RecoveryLimit())
	}
	return v.Judge().RecoveryLimit()
}

// startingUp reports whether the first fault has to wait. It doesn't for ever, as a test may need its nemesis to start the system.
func startingUp(v strategy.View) bool {
	clients, waited := v.Judge().Clients(), v.Now()-v.Began()
	return v.Setup().Triggers && waited < agentsStart || clients.OK == 0 && (waited < clientless || clients.Invoked > 0 && waited < patience(v))
}

// soaks say when the cluster is next to be left healed.
type soaks struct {
	Due    time.Duration `cbor:"due"`
	Gap    time.Duration `cbor:"gap"`
	Length time.Duration `cbor:"length"`
}

// take returns the length of a soak if one is due.
func (s *soaks) take(v strategy.View) time.Duration {
	if s.Length == 0 {
		*s = soaks{v.Now() + firstGap, firstGap, firstSoak}
	}
	if v.Now() < s.Due {
		return 0
	}
	length := s.Length
	s.Gap, s.Length = min(longestGap, 4*s.Gap), min(longestSoak, 2*s.Length)
	s.Due = v.Now() + length + s.Gap
	return length
}
