package crashes

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"qnemesis/internal/agent/database"
	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/must"
)

func watchPlanted(t testing.TB) (*observetest.Planted, *Watcher, *observetest.Sink) {
	program, sink := observetest.Compile(t, "gcc", "headless.c", "-pthread"), &observetest.Sink{}
	db := observetest.Start(t, exec.Command(program))
	db.Do("")
	return db, must.Get(Watch(database.Named(program), deathsTo(sink), sink)), sink
}

// passed waits until the watcher vouches for the present, and returns the kinds that a batch would then have.
func passed(t *testing.T, watcher *Watcher, sink *observetest.Sink) (kinds, watching []string) {
	var through time.Duration
	now := observe.Now()
	observetest.Await(t, "the watcher", func() bool {
		through, watching = watcher.Through(observe.Now())
		return through > now
	})
	for _, event := range sink.Report().Events {
		if event.At <= through {
			kinds = append(kinds, event.Kind)
		}
	}
	return kinds, watching
}

func TestPausesAreReportedBeforeTheirTimeIsPassed(t *testing.T) {
	for name, commands := range map[string]string{"asleep": "", "with no main thread": "m"} {
		t.Run(name, func(t *testing.T) {
			db, watcher, sink := watchPlanted(t)
			db.Tell(commands)
			observetest.Run(t, watcher.Run)
			want := []string{"proc:start"}
			for _, step := range []struct {
				signal syscall.Signal
				kinds  []string
			}{
				{syscall.SIGCONT, nil},
				{syscall.SIGSTOP, []string{"proc:stop"}},
				{syscall.SIGSTOP, nil},
				{syscall.SIGCONT, []string{"proc:continue"}},
				{syscall.SIGSTOP, []string{"proc:stop"}},
			} {
				must.Do(db.Process.Signal(step.signal))
				want = append(want, step.kinds...)
				if got, watching := passed(t, watcher, sink); !slices.Equal(got, want) || !slices.Equal(watching, []string{"exits", "stops"}) {
					t.Fatalf("after %v got %q, watching %q; want %q", step.signal, got, watching, want)
				}
			}
			must.Do(db.Process.Kill())
			_ = db.Wait()
			if got, watching := passed(t, watcher, sink); !slices.Equal(got, append(want, "proc:exit")) || watching != nil {
				t.Errorf("after the kill got %q, watching %q", got, watching)
			}
		})
	}
}

func TestAStalledWatcherHoldsTimeBack(t *testing.T) {
	db, watcher, sink := watchPlanted(t)
	watcher.look()
	paused := observe.Now()
	must.Do(db.Process.Signal(syscall.SIGSTOP))
	meanwhile := observe.Now()
	observetest.Run(t, watcher.Run)
	stop := sink.AwaitEvents(t, 2).Events[1]
	if through, _ := watcher.Through(meanwhile); through >= paused {
		t.Errorf("it vouched for %v, past a pause at %v whose event is at %v", through, paused, stop.At)
	}
}

func BenchmarkLook(b *testing.B) {
	_, watcher, _ := watchPlanted(b)
	for b.Loop() {
		watcher.look()
	}
}
