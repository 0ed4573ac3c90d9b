// Package observetest helps to test the agent's sources.
package observetest

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/testneed"
)

// Report is everything that a Sink has been told.
type Report struct {
	Events   []observe.Event
	Crashes  []observe.Crash
	Dropped  int64
	Problems []string
}

// Kinds lists the events' kinds, in order.
func (r Report) Kinds() []string {
	var kinds []string
	for _, event := range r.Events {
		kinds = append(kinds, event.Kind)
	}
	return kinds
}

// Sink is an observe.Sink that remembers.
type Sink struct {
	mu     sync.Mutex
	report Report
}

func (s *Sink) locked(change func(*Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.report)
}

// Event implements observe.Sink.
func (s *Sink) Event(e observe.Event) { s.locked(func(r *Report) { r.Events = append(r.Events, e) }) }

// Crash implements observe.Sink.
func (s *Sink) Crash(c observe.Crash) { s.locked(func(r *Report) { r.Crashes = append(r.Crashes, c) }) }

// Dropped implements observe.Sink.
func (s *Sink) Dropped(n int64) { s.locked(func(r *Report) { r.Dropped += n }) }

// Problem implements observe.Sink.
func (s *Sink) Problem(format string, args ...any) {
	s.locked(func(r *Report) {
		if problem := fmt.Sprintf(format, args...); !slices.Contains(r.Problems, problem) {
			r.Problems = append(r.Problems, problem)
		}
	})
}

// Report returns what has been reported so far.
func (s *Sink) Report() (report Report) {
	s.locked(func(r *Report) { report = *r })
	return report
}

// AwaitEvents waits for at least n events.
func (s *Sink) AwaitEvents(t testing.TB, n int) Report {
	t.Helper()
	Await(t, fmt.Sprintf("%d events", n), func() bool { return len(s.Report().Events) >= n })
	return s.Report()
}

// Await waits for a condition, patiently enough for a loaded machine.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Run runs a source until stop is called or the test ends.
func Run(t testing.TB, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// Compile builds a program from internal/agent/testdata, and returns its path.
func Compile(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "planted")
	args := append([]string{"-o", program, testneed.Repo("internal", "agent", "testdata", source)}, flags...)
	if output, err := exec.Command(testneed.Program(t, compiler, compiler), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", compiler, err, output)
	}
	return program
}
