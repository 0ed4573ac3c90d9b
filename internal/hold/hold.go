// Package hold says how long a node stays frozen for its strike, whether the
// engine chose the strike or a schedule did.
package hold

import "time"

const (
	shortest = 500 * time.Millisecond
	// Longest is for a node that the strike will kill or pause where it stands.
	Longest = 3 * time.Second
)

// For is the hold of a node that will run on, given how long the strike's op last took.
func For(took time.Duration) time.Duration { return min(Longest, shortest+2*took) }
