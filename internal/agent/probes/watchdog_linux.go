package probes

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"qnemesis/internal/agent/observe"
)

const (
	// watchdogLimit leaves the agent time to release a freeze itself.
	watchdogLimit = MaxFreeze + time.Second
	watchdogPoll  = 100 * time.Millisecond
	slotFD        = 3
	armedFD       = 4
	watchdogReady = "watching\n"
)

// watchdog is the process that releases a freeze if the agent dies or hangs.
// It learns of freezes from the kernel, so the agent can't die before telling it.
type watchdog struct {
	// lifeline is its standard input, which ends when the agent does.
	lifeline io.Closer
	ended    chan struct{}
}

func startWatchdog(args []string, k *kernel) (*watchdog, error) {
	var shared []*os.File
	for _, m := range []*ebpf.Map{k.slot, k.armed} {
		fd, err := unix.FcntlInt(uintptr(m.FD()), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		file := os.NewFile(uintptr(fd), m.String())
		defer file.Close()
		shared = append(shared, file)
	}
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: args, Dir: "/", ExtraFiles: shared,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	lifeline, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(output, make([]byte, len(watchdogReady))); err != nil {
		return nil, fmt.Errorf("it ended at once: %w", errors.Join(err, cmd.Wait()))
	}
	w := &watchdog{lifeline: lifeline, ended: make(chan struct{})}
	go func() { _ = cmd.Wait(); close(w.ended) }()
	return w, nil
}

func (w *watchdog) alive() bool {
	select {
	case <-w.ended:
		return false
	default:
		return true
	}
}

func (w *watchdog) stop() {
	w.lifeline.Close()
	<-w.ended
}

// Watchdog is the whole life of the watchdog process.
func Watchdog() error {
	slot, noSlot := ebpf.NewMapFromFD(slotFD)
	armed, noArmed := ebpf.NewMapFromFD(armedFD)
	if err := errors.Join(noSlot, noArmed); err != nil {
		return fmt.Errorf("only the agent can start its watchdog: %w", err)
	}
	orphaned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		// The kernel removes a dead agent's probes one by one, which can take seconds.
		for kind := kindID(0); armed.NextKey(nil, &kind) == nil && armed.Delete(kind) == nil; {
		}
		close(orphaned)
	}()
	fmt.Print(watchdogReady)
	// A probe may have been about to freeze as its trap was removed.
	const roundsAfterAgent = 3
	var handled hit
	for rounds := 0; rounds < roundsAfterAgent; time.Sleep(watchdogPoll) {
		select {
		case <-orphaned:
			rounds++
		default:
		}
		var current hit
		if err := slot.Lookup(uint32(0), &current); err != nil {
			return err
		}
		if current.At != 0 && current.PID != 0 && current != handled {
			handled = current
			(&freeze{hit: current}).guard(slot, orphaned)
		}
	}
	return nil
}

// guard releases the freeze when it is overdue or the agent is gone, unless the agent ends it first.
func (f *freeze) guard(slot *ebpf.Map, orphaned <-chan struct{}) {
	for ; ; time.Sleep(freezePoll) {
		due := observe.Now() > time.Duration(f.At)+watchdogLimit
		select {
		case <-orphaned:
			due = true
		default:
		}
		var current hit
		if slot.Lookup(uint32(0), &current) != nil || current != f.hit {
			return
		}
		if over, _ := f.settle(due); over {
			return
		}
	}
}
