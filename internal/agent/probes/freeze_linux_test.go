package probes

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"qnemesis/internal/agent/observe/observetest"
)

type frozen struct {
	probing
	db    *observetest.Planted
	thaw  chan<- time.Duration
	ranOn <-chan bool
}

func freezeLeader(t *testing.T) frozen {
	t.Parallel()
	program := observetest.Compile(t, "gcc", "planted.c")
	f := frozen{probing: probe(t, program, "become_leader"), db: observetest.Start(t, exec.Command(program))}
	if !f.freezeAt("fn:become_leader") || f.freezeAt("log:became leader") || f.freezeAt("file:sync db") {
		t.Fatalf("only the function should be armed; problems %q", f.sink.Report().Problems)
	}
	f.db.Tell("l")
	event := f.sink.AwaitEvents(t, 1).Events[0]
	f.thaw, f.ranOn = event.Thaw, event.RanOn
	observetest.Await(t, "the freeze", f.stopped)
	return f
}

func (f frozen) stopped() bool {
	pid := uint32(f.db.Process.Pid)
	return (&freeze{hit: hit{PID: pid, TID: pid}}).thread().stopped
}

func (f frozen) signal(t *testing.T, signal syscall.Signal) {
	if err := f.db.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

func (f frozen) awaitOver(t *testing.T) {
	observetest.Await(t, "the freeze to be over", func() bool {
		var h hit
		return f.kernel.slot.Lookup(uint32(0), &h) == nil && h == hit{}
	})
}

func TestFreezeIsExactAndHappensOnce(t *testing.T) {
	f := freezeLeader(t)
	if io, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", f.db.Process.Pid)); err == nil && !strings.Contains(string(io), "wchar: 0\n") {
		t.Errorf("the function's first write happened before the freeze:\n%s", io)
	}
	f.thaw <- 0
	f.db.Do("l")
	if f.sink.AwaitEvents(t, 2).Events[1].Thaw != nil {
		t.Error("it froze twice")
	}
	f.awaitOver(t)
	f.freezeAt("fn:become_leader")
	f.db.Tell("l")
	if f.sink.AwaitEvents(t, 3).Events[2].Thaw == nil {
		t.Error("it did not freeze when armed again")
	}
}

func TestUnansweredFreezeIsReleased(t *testing.T) {
	f := freezeLeader(t)
	f.db.Do("")
	if !<-f.ranOn {
		t.Error("the release was not reported")
	}
}

func TestOnlyAKillOrAPauseIsExact(t *testing.T) {
	for signal, want := range map[syscall.Signal]bool{syscall.SIGKILL: false, syscall.SIGSTOP: false, syscall.SIGCONT: true} {
		t.Run(signal.String(), func(t *testing.T) {
			f := freezeLeader(t)
			f.signal(t, signal)
			if got := <-f.ranOn; got != want {
				t.Errorf("ran on: %v", got)
			}
		})
	}
}

func TestStoppingReleases(t *testing.T) {
	f := freezeLeader(t)
	f.stop()
	if f.stopped() {
		t.Error("still frozen")
	}
}

func TestPausedProcessIsNotResumed(t *testing.T) {
	f := freezeLeader(t)
	f.signal(t, syscall.SIGSTOP)
	f.thaw <- 0
	f.awaitOver(t)
	f.stop()
	if !f.stopped() {
		t.Error("the test's pause was undone")
	}
}

func TestPauseAfterTheTestsResumeIsNotUndone(t *testing.T) {
	f := freezeLeader(t)
	f.signal(t, syscall.SIGCONT)
	f.awaitOver(t)
	f.signal(t, syscall.SIGSTOP)
	observetest.Await(t, "the pause", f.stopped)
	f.thaw <- 0
	f.stop()
	if !f.stopped() {
		t.Error("the test's pause was undone")
	}
}

func TestAnOrphanedWatchdogDisarmsWhatIsStillAttached(t *testing.T) {
	t.Parallel()
	program := observetest.Compile(t, "gcc", "planted.c")
	p := probe(t, program, "become_leader")
	p.freezeAt("fn:become_leader")
	p.watchdog.stop()
	observetest.Start(t, exec.Command(program)).Do("l")
	if p.sink.AwaitEvents(t, 1).Events[0].Thaw != nil {
		t.Error("it froze with nobody to release it")
	}
}
