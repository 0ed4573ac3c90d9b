package analyze

import (
	"fmt"
	"time"
)

// A log's times are the control node's wall clock, which can jump. A jump
// forward looks just like a silence, so only its length tells them apart.
const (
	// disorder is how far threads may log out of order.
	disorder = 2 * time.Second
	// A silence of notableSilence may be a jump, and one of longestSilence is taken for one.
	notableSilence = 10 * time.Second
	warnedSilence  = 30 * time.Second
	longestSilence = 10 * time.Minute
)

// logClock turns the times of a log's ops into times since the test began, without jumps.
type logClock struct {
	// began is the history's time 0, and latest the last op's time, by the log's clock.
	began, latest time.Time
	elapsed       time.Duration
	jumps         int
	firstJump     gap
	// silence is the longest that was left in.
	silence gap
}

// gap is the time between the op on a line and the one before.
type gap struct {
	length time.Duration
	line   int
}

func (c *logClock) since(stamp time.Time, line int) time.Duration {
	if c.began.IsZero() {
		c.began, c.latest = stamp, stamp
	}
	step := gap{stamp.Sub(c.latest), line}
	switch {
	case step.length < -disorder, step.length >= longestSilence:
		if c.jumps++; c.jumps == 1 {
			c.firstJump = step
		}
		step.length = 0
	case step.length < 0:
		return max(0, c.elapsed+step.length)
	case step.length > c.silence.length:
		c.silence = step
	}
	c.latest, c.elapsed = stamp, c.elapsed+step.length
	return c.elapsed
}

// doubt is how much longer an outage may look than it was.
func (c *logClock) doubt() time.Duration {
	if c.silence.length < notableSilence {
		return 0
	}
	return c.silence.length
}

func (c *logClock) warn(w *warnings) {
	if c.jumps > 0 {
		way, more := "forward", ""
		if c.firstJump.length < 0 {
			way = "back"
		}
		if c.jumps > 1 {
			more = fmt.Sprintf(", and jumps %d times in all", c.jumps)
		}
		w.add("the log's clock seems to jump %s by %v on line %d%s; that time is left out, and history.edn has the true times",
			way, c.firstJump.length.Abs().Round(time.Second), c.firstJump.line, more)
	}
	if c.silence.length >= warnedSilence {
		w.add("the log has no op for %v before line %d; as that may be a jump of the clock, an outage must last that much longer to be a finding",
			c.silence.length.Round(time.Second), c.silence.line)
	}
}
