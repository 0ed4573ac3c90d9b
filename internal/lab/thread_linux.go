package lab

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// onSpareThread runs work on a thread that is destroyed afterwards, so work
// may change the thread's namespaces and capabilities for good.
func onSpareThread(work func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			result <- work()
			return
		}
		// The main thread can't be destroyed. Holding it forces another to be used.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(work)
	}()
	return <-result
}

// enter moves the thread into the namespaces of a process.
func enter(pid int, kinds ...string) error {
	// Threads share a root and working directory, which bars them from changing mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("unshare the working directory: %w", err)
	}
	// Open all first: /proc is another one after the mount namespace changes.
	var namespaces []*os.File
	for _, kind := range kinds {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil {
			return err
		}
		defer namespace.Close()
		namespaces = append(namespaces, namespace)
	}
	for _, namespace := range namespaces {
		if err := unix.Setns(int(namespace.Fd()), 0); err != nil {
			return fmt.Errorf("enter %s: %w", namespace.Name(), err)
		}
	}
	return nil
}

// machineWide are the capabilities that no namespace confines.
var machineWide = []uintptr{unix.CAP_SYS_TIME, unix.CAP_WAKE_ALARM, unix.CAP_SYS_BOOT, unix.CAP_SYS_MODULE, unix.CAP_SYS_RAWIO}

// withholdCapabilities keeps machineWide from every program that descends from
// this thread. Root and setuid programs get their capabilities from the
// bounding and inheritable sets, so both lose them.
func withholdCapabilities() error {
	header, sets, err := threadCapabilities()
	if err != nil {
		return err
	}
	for _, capability := range machineWide {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
		sets[capability/32].Inheritable &^= 1 << (capability % 32)
	}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}

func threadCapabilities() (header unix.CapUserHeader, sets [2]unix.CapUserData, err error) {
	header.Version = unix.LINUX_CAPABILITY_VERSION_3
	err = os.NewSyscallError("capget", unix.Capget(&header, &sets[0]))
	return header, sets, err
}
