package adaptive

import (
	"qnemesis/internal/strategy"
	"qnemesis/timeline"
)

// Paired reports whether a campaign has been rewarded for one kind happening before another.
func Paired(s strategy.Strategy, before, after timeline.Kind) bool {
	_, found := s.(*campaign).learned.Marks[mark{noContext, before, after}]
	return found
}

// EpisodeIsSlow reports whether a run's is.
func EpisodeIsSlow(p strategy.Planner) bool { return p.(*planner).slow() }
