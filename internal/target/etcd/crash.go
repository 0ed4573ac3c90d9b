package etcd

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"qnemesis/internal/finding/crashlog"
)

type crash struct{ node, evidence string }

// headed starts the evidence, whose first line is the finding's summary, as an agent would sum it up.
func (c crash) headed() crash {
	lines := strings.Split(c.evidence, "\n")
	if first := slices.IndexFunc(lines, saysWhy); first >= 0 {
		c.evidence = crashlog.Headline(lines[first]) + "\n" + c.evidence
	}
	return c
}

// crashQueue holds crashes until they are taken. Adding never blocks.
type crashQueue struct {
	// arrived has a value when there may be crashes to take.
	arrived chan struct{}
	mu      sync.Mutex
	crashes []crash
}

func newCrashQueue() *crashQueue { return &crashQueue{arrived: make(chan struct{}, 1)} }

func (q *crashQueue) add(c crash) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.crashes = append(q.crashes, c.headed())
	select {
	case q.arrived <- struct{}{}:
	default:
	}
}

func (q *crashQueue) take() []crash {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.crashes
	q.crashes = nil
	return taken
}

const evidenceLines = 20

var panicLine = regexp.MustCompile(`^(panic: |fatal error: |\{"level":"panic")`)

func saysWhy(line string) bool { return panicLine.MatchString(line) || crashlog.IsFatal(line) }

// lastWords picks from a process's log the lines that say why it died. The end
// of a Go panic is other goroutines' stacks, so its start is preferred.
func lastWords(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	first := slices.IndexFunc(lines, saysWhy)
	if first < 0 {
		first = max(0, len(lines)-evidenceLines)
	}
	return strings.Join(lines[first:min(len(lines), first+evidenceLines)], "\n")
}
