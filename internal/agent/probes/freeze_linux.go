package probes

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"qnemesis/internal/agent/observe"
)

const (
	freezePoll = 5 * time.Millisecond
	// stopGrace is how long a signalled thread may take to stop.
	stopGrace = time.Second
)

// freeze is a process that a probe has sent SIGSTOP.
//
// A stopped process takes no signals, so a further SIGSTOP stays pending, where
// /proc shows it. That is how a pause by the test is told from the freeze.
type freeze struct {
	hit
	seenStopped bool
}

// thread is what /proc says of the thread that hit the probe.
type thread struct{ alive, stopped, stopPending bool }

func (f *freeze) thread() thread {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", f.PID, f.TID))
	var t thread
	for line := range strings.Lines(string(status)) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t"); name {
		case "State":
			t.alive = !strings.HasPrefix(value, "Z") && !strings.HasPrefix(value, "X")
			t.stopped = strings.HasPrefix(value, "T")
		case "ShdPnd":
			pending, _ := strconv.ParseUint(value, 16, 64)
			t.stopPending = pending&(1<<(unix.SIGSTOP-1)) != 0
			// A killed thread wakes in order to die, and must not pass for a resumed one.
			t.alive = t.alive && pending&(1<<(unix.SIGKILL-1)) == 0
		}
	}
	return t
}

// settle ends the freeze if it is due. It is over, too, once someone else has
// killed, paused or resumed the process.
func (f *freeze) settle(due bool) (over, ranOn bool) {
	t := f.thread()
	switch {
	case !t.alive, t.stopped && t.stopPending:
		return true, false
	case t.stopped && due:
		return true, unix.Kill(int(f.PID), unix.SIGCONT) == nil
	case t.stopped:
		f.seenStopped = true
		return false, false
	}
	resumed := f.seenStopped || !t.stopPending && observe.Now() > time.Duration(f.At)+stopGrace
	return resumed, resumed
}

// hold keeps the process frozen for limit from the hit, or less if thaw or stop
// says so. It returns whether the process ran on, neither killed nor paused.
func (f *freeze) hold(limit time.Duration, thaw <-chan time.Duration, stop <-chan struct{}) (ranOn bool) {
	due := time.Duration(f.At) + limit
	for {
		if over, ranOn := f.settle(observe.Now() >= due); over {
			return ranOn
		}
		select {
		case longer := <-thaw:
			due = min(due, observe.Now()+min(longer, limit))
		case <-stop:
			due, stop = 0, nil
		case <-time.After(freezePoll):
		}
	}
}
