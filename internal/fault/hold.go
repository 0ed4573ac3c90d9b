package fault

import "time"

const (
	shortestHold = 500 * time.Millisecond
	// LongestHold is how long a node stays frozen for a strike that will kill or pause it where it stands.
	LongestHold = 3 * time.Second
)

// HoldFor is how long to freeze a node that will run on, given how long the strike's op last took.
func HoldFor(took time.Duration) time.Duration { return min(LongestHold, shortestHold+2*took) }
