package lab

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// killDescendants kills children until there are none: each death hands this
// process the next generation.
func killDescendants() {
	for reap(func(int, unix.WaitStatus) {}) {
		killEach(isChild)
	}
}

func isChild(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid()))
}

// killAllIn empties a mount namespace, which is how the command's processes are
// known if the supervisor was itself killed. While it is open, no other has its number.
func killAllIn(namespace *os.File) {
	own, err := namespace.Stat()
	isInside := func(pid int) bool {
		theirs, err := os.Stat(mountNamespaceOf(pid))
		return err == nil && os.SameFile(own, theirs)
	}
	for more := err == nil; more; {
		more = killEach(isInside)
	}
}

func mountNamespaceOf(pid int) string { return fmt.Sprintf("/proc/%d/ns/mnt", pid) }

// killEach kills the processes that match, and gives them a moment to die.
func killEach(matches func(pid int) bool) (killed bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !matches(pid) {
			continue
		}
		// With a handle on the process, a second look shows that its id hasn't been reused.
		process, _ := os.FindProcess(pid)
		killed = matches(pid) && process.Kill() == nil || killed
		_ = process.Release()
	}
	time.Sleep(5 * time.Millisecond)
	return killed
}
