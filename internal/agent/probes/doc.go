// Package probes reports calls of functions and operations on files, through
// eBPF, and can freeze a process at one.
//
// A freeze always ends: the agent releases it, and a watchdog process does if
// the agent can't. Neither resumes a process that someone else has paused.
// It needs Linux 5.15.
package probes

import (
	"time"

	"qnemesis/internal/agent/symbols"
	"qnemesis/internal/protocol"
)

const (
	// DefaultMaxRate is the calls a second above which a probe is turned off.
	DefaultMaxRate = 1000
	// MaxFreeze is the longest that the agent keeps a process frozen.
	MaxFreeze = 5 * time.Second
	// MaxSites bounds the probes that are asked for, in all binaries together.
	MaxSites = 256
)

// Config says what to probe.
type Config struct {
	// Binaries are paths of executables and shared libraries. They may appear or be replaced later.
	Binaries []string
	Query    symbols.Query
	MaxRate  int
	// Probed is told of each binary that gets its probes.
	Probed func(path string, sites int)
	// Known is what has been decided about chosen functions, and Folded is told what more is.
	Known  []protocol.Fold
	Folded func([]protocol.Fold)
	// Watchdog is the arguments with which this executable calls Watchdog.
	Watchdog []string
}
