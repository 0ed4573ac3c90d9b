package server

import (
	"sync"
	"time"
)

// clockMemory is how long a reading counts, so that drift can't add up.
const clockMemory = 30 * time.Second

// runClock estimates a run's time from the times in its requests. Any delay
// makes the run look as if it began later, so the earliest recent start is best.
type runClock struct {
	mu sync.Mutex
	// current and previous are the earliest starts implied in two periods of clockMemory.
	current, previous time.Time
	periodBegan       time.Time
}

func (c *runClock) observe(runTime time.Duration, arrived time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	start := arrived.Add(-runTime)
	switch {
	case c.periodBegan.IsZero():
		c.previous, c.current, c.periodBegan = start, start, arrived
	case arrived.Sub(c.periodBegan) >= clockMemory:
		c.previous, c.current, c.periodBegan = c.current, start, arrived
	case start.Before(c.current):
		c.current = start
	}
}

func (c *runClock) at(now time.Time) (runTime time.Duration, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(now.Sub(c.current), now.Sub(c.previous)), !c.periodBegan.IsZero()
}
