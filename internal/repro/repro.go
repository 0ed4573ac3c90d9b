// Package repro plays faults again: it replays schedules, and shrinks a finding to the fewest faults that bring it back.
package repro

import "qnemesis/internal/repro/schedule"

// These are on nearly every line here.
type (
	Schedule   = schedule.Schedule
	Op         = schedule.Op
	Event      = schedule.Event
	Recurrence = schedule.Recurrence
)
