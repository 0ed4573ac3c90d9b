package report

import (
	"time"

	"qnemesis/internal/store"
)

// silentAfter is far longer than a working test goes between requests.
const silentAfter = time.Minute

// Contact is when a run's test was last heard from. Silence is judged here, since a browser's clock may be wrong.
type Contact struct {
	Heard  time.Time `json:"heard"`
	Silent bool      `json:"silent,omitempty"`
}

func contactOf(run store.Run) Contact {
	return Contact{Heard: run.Updated, Silent: !run.Finished && isSilent(run.Updated)}
}

func isSilent(heard time.Time) bool { return time.Since(heard) > silentAfter }
