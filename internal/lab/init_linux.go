package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/signal"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// readyLine is what init prints when its host is up. Anything else is an error.
const readyLine = "ready\n"

// hostSpec is what init reads from its standard input.
type hostSpec struct {
	Name           string
	Addr           netip.Addr
	HostsFile      string
	SSHFiles       map[string]string
	WithoutOverlay bool
}

// runInit is process 1 of a host. It returns only if the host can't be set up.
func runInit() error {
	if os.Getpid() != 1 {
		return errors.New("only a lab can start " + initRole)
	}
	// Catch every signal, so that no kill or killall in the host can end it.
	signal.Notify(make(chan os.Signal, 1))
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)

	var spec hostSpec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	if err := setUpHost(spec); err != nil {
		return err
	}
	fmt.Print(readyLine)
	for {
		reap(func(int, unix.WaitStatus) {})
		<-deaths
	}
}

func setUpHost(spec hostSpec) error {
	unix.Umask(0o022)
	// The name by which ps, pkill and killall know this process.
	_ = os.WriteFile("/proc/self/comm", []byte(initRole), 0)
	err := errors.Join(unix.Sethostname([]byte(spec.Name)), netlink.LinkSetUp(linkNamed("lo")), raise(hostLink, spec.Addr))
	if err != nil {
		return err
	}
	if err := enterPrivateRoot(!spec.WithoutOverlay); err != nil {
		return err
	}
	err = replaceFiles("/etc", 0o644, map[string]string{
		"hosts":    spec.HostsFile,
		"hostname": spec.Name + "\n",
		// With no server named, a look-up fails at once rather than timing out.
		"resolv.conf": "",
	})
	if err != nil || spec.SSHFiles == nil {
		return err
	}
	return startSSHD(spec.SSHFiles)
}

// reap collects the children that have ended, and says whether any are left.
func reap(ended func(pid int, status unix.WaitStatus)) (childrenLeft bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, unix.ECHILD)
		}
		ended(pid, status)
	}
}
