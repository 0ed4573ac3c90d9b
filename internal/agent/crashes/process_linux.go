package crashes

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"qnemesis/internal/agent/observe"
)

const (
	// searchInterval applies while the program is not running; rescanInterval while it is.
	searchInterval = 50 * time.Millisecond
	rescanInterval = 250 * time.Millisecond
	// statusPatience is how long to wait for an exit status while the process is being reaped.
	statusPatience = 20 * time.Millisecond
)

// Watcher reports the starts and deaths of one program in this PID namespace.
// It leaves out the workers that the program forks, which come and go.
type Watcher struct {
	program string
	died    func(summary string)
	sink    observe.Sink
	pidfds  map[int]int // by pid
	workers map[int]bool
	seen    atomic.Bool
}

// Watch watches the program with the given name or absolute path.
func Watch(program string, died func(summary string), sink observe.Sink) (*Watcher, error) {
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return nil, fmt.Errorf("pidfd_open, which needs Linux 5.3: %w", err)
	}
	unix.Close(fd)
	w := &Watcher{program: program, died: died, sink: sink, pidfds: map[int]int{}}
	w.scan()
	return w, nil
}

// Missing says so if the program has never been seen running.
func (w *Watcher) Missing() []string {
	if w.seen.Load() {
		return nil
	}
	return []string{"process: " + w.program + " has not been seen running"}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if len(w.pidfds) == 0 {
			w.awaitDeaths(searchInterval)
		} else {
			w.awaitDeaths(rescanInterval)
		}
		w.scan()
	}
	w.awaitDeaths(0)
	for _, fd := range w.pidfds {
		unix.Close(fd)
	}
}

func (w *Watcher) awaitDeaths(timeout time.Duration) {
	var pids []int
	var polled []unix.PollFd
	for pid, fd := range w.pidfds {
		pids, polled = append(pids, pid), append(polled, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	_, _ = unix.Poll(polled, int(timeout.Milliseconds())) // if interrupted, the next round sees the same
	for i, pid := range pids {
		if polled[i].Revents != 0 {
			w.bury(pid)
		}
	}
}

func (w *Watcher) bury(pid int) {
	at := observe.Now()
	status, known := exitStatus(pid, w.pidfds[pid])
	unix.Close(w.pidfds[pid])
	delete(w.pidfds, pid)
	if status == 0 && w.handOver() {
		return
	}
	w.sink.Event(observe.Event{At: at, Kind: "proc:exit"})
	name := filepath.Base(w.program)
	switch {
	case !known:
		w.died(name + " died")
	case status.Signaled():
		w.died(name + " was killed by " + unix.SignalName(status.Signal()))
	default:
		w.died(fmt.Sprintf("%s exited with status %d", name, status.ExitStatus()))
	}
}

// handOver says whether the program lives on after a clean exit, as when it
// turns into a daemon, and if so watches what is left of it.
func (w *Watcher) handOver() bool {
	running := w.running()
	if len(running) > 0 {
		w.workers = nil
	}
	return len(running) > 0
}

func (w *Watcher) scan() {
	running := w.running()
	workers := map[int]bool{}
	for _, pid := range running {
		if _, watched := w.pidfds[pid]; watched {
			continue
		}
		parent, alive := statField(pid, parentField)
		if !alive || w.workers[pid] || slices.Contains(running, parent) {
			workers[pid] = true
		} else if fd, err := unix.PidfdOpen(pid, 0); err == nil {
			w.pidfds[pid] = fd
			w.seen.Store(true)
			w.sink.Event(observe.Event{At: observe.Now(), Kind: "proc:start"})
		}
	}
	w.workers = workers
}

func (w *Watcher) running() (pids []int) {
	program := w.program
	if resolved, err := filepath.EvalSymlinks(program); err == nil && filepath.IsAbs(program) {
		program = resolved
	}
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !runs(entry.Name(), program) {
			continue
		}
		if theirs, _ := os.Readlink("/proc/" + entry.Name() + "/ns/pid"); theirs == namespace {
			pids = append(pids, pid)
		}
	}
	return pids
}

// runs also goes by the name that the process was started by, for a program behind a symbolic link.
func runs(pid, program string) bool {
	executable, err := os.Readlink("/proc/" + pid + "/exe")
	executable = strings.TrimSuffix(executable, " (deleted)")
	if err != nil || filepath.IsAbs(program) {
		return executable == program
	}
	if filepath.Base(executable) == program {
		return true
	}
	name, _ := os.ReadFile("/proc/" + pid + "/comm")
	return string(name) == program+"\n"
}

// Fields of /proc/PID/stat, numbered as in proc(5).
const (
	parentField   = 4
	exitCodeField = 52
)

func statField(pid, field int) (int, bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	const firstAfterName = 3
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= field-firstAfterName {
		return 0, false
	}
	value, err := strconv.Atoi(string(fields[field-firstAfterName]))
	return value, err == nil
}

// exitStatus is in /proc until the process is reaped, and from Linux 6.15 in the pidfd afterwards.
func exitStatus(pid, pidfd int) (status unix.WaitStatus, known bool) {
	for deadline := time.Now().Add(statusPatience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		err := unix.IoctlPidfdInfo(pidfd, &info)
		if err == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
			return unix.WaitStatus(info.Exit_code), true
		}
		if code, ok := statField(pid, exitCodeField); ok && (code != 0 || err != nil) {
			return unix.WaitStatus(code), true
		}
	}
	code, ok := statField(pid, exitCodeField)
	return unix.WaitStatus(code), ok
}
