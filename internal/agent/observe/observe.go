// Package observe is what the agent's sources have in common: the things that
// they report, and the clock that they report them by.
package observe

import (
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// Now reads the kernel's monotonic clock, which eBPF shares and which setting
// the time does not move. Every time in this package is a reading of it.
func Now() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

// Event is something that happened on this node.
type Event struct {
	At   time.Duration
	Kind string
	// Send and Recv are message ids, or 0.
	Send, Recv uint64
	// Peer is the node at the message's other end, if known.
	Peer string
	// Tripped says that the event set off a Trap.
	Tripped bool
	// Thaw is set when the process is frozen at this event. It takes one
	// value, without blocking: how much longer to keep the process frozen.
	Thaw chan<- time.Duration
	// RanOn is set with Thaw. When the freeze is over, it says whether the
	// process carried on, rather than being killed or paused where it stood.
	RanOn <-chan bool
}

// Trap asks a source to single out the next event of a kind.
type Trap struct {
	Kind string
	// Freeze stops the process at that event.
	Freeze bool
	// After, if given, is a kind that must have happened at most Within before.
	After  string
	Within time.Duration
}

// Crash is a death of the watched process, or a log line that matched a crash pattern.
type Crash struct {
	At                     time.Duration
	Kind, Summary, Excerpt string
}

// Sink takes what sources report. It is safe for concurrent use and never blocks for long.
type Sink interface {
	Event(Event)
	Crash(Crash)
	// Dropped counts events that a source lost.
	Dropped(n int64)
	// Problem reports something that the user should know. Repeats are ignored.
	Problem(format string, args ...any)
}

// Kinds names one source's events, and bounds how many kinds it can have.
type Kinds struct {
	prefix string
	limit  int
	sink   Sink

	mu    sync.Mutex
	named map[string]string
}

// NewKinds allows limit kinds that start with prefix.
func NewKinds(prefix string, limit int, sink Sink) *Kinds {
	return &Kinds{prefix: prefix, limit: limit, sink: sink, named: map[string]string{}}
}

// Of returns the kind for name. Names beyond the limit share one kind.
func (k *Kinds) Of(name string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if kind, ok := k.named[name]; ok {
		return kind
	}
	if len(k.named) >= k.limit {
		k.sink.Problem("more than %d kinds of %s event: the rest count as %s(other)", k.limit, k.prefix, k.prefix)
		return k.prefix + "(other)"
	}
	kind := k.prefix + name
	k.named[kind[len(k.prefix):]] = kind // not name, which may pin a long line
	return kind
}

// MessageID hashes what both ends know of a message. The id is never 0, and
// has 53 bits, so that any JSON reader keeps it whole.
func MessageID(known []byte) uint64 {
	return max(xxhash.Sum64(known)>>11, 1)
}
