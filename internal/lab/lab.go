// Package lab makes throwaway hosts n1..nN out of Linux namespaces.
//
// A host sees the machine's programs, but its processes, network, firewall and
// writes are its own, and it can't set the clock. The control command can give
// it disks, and cut their power. A lab puts nothing on the machine's disk,
// and all that it makes is held by a process or a descriptor, so the kernel
// clears it away even when the lab's owner is killed.
//
// A lab runs the current executable again as its helper processes. Importing
// this package is enough for that, in a test binary too.
package lab

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strings"
)

// MaxNodes is how many hosts fit in a lab's subnet.
const MaxNodes = 250

// Config describes a lab.
type Config struct {
	Nodes int
	// SSH starts an sshd in each host, for the command given to RunControl.
	SSH bool
	// Programs are what the caller will run in the hosts. Start names all that
	// are missing at once.
	Programs []Program

	withoutOverlay bool
}

// Program is an executable, and the Debian package that has it.
type Program struct{ Name, Package string }

// Control is a command to run as the lab's control node.
type Control struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals are passed on to the command.
	Signals <-chan os.Signal
}

// Process is a program that was started in a host.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Pid is the process's id on the machine. Its host knows it by another.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal, or returns os.ErrProcessDone.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the process to end, and returns what exec.Cmd's Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// ErrClosed is returned for anything asked of a host after its lab is closed.
var ErrClosed = errors.New("the lab is closed")

// Host is one of a lab's hosts.
type Host struct {
	Name string
	Addr netip.Addr
	hostState
}

// Lab is a running set of hosts.
type Lab struct {
	// Hosts are n1..nN, in order.
	Hosts []*Host
	// ControlAddr is where the hosts reach the machine. They call it "control".
	ControlAddr netip.Addr
	labState
}

// Names lists the hosts of a lab of the given size, in order.
func Names(nodes int) []string {
	var names []string
	for n := 1; n <= nodes; n++ {
		names = append(names, fmt.Sprintf("n%d", n))
	}
	return names
}

// Run runs a program in the host to its end, and returns its standard output.
// An error includes its standard error.
func (h *Host) Run(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := h.Start(cmd)
	if err != nil {
		return "", err
	}
	if err := process.Wait(); err != nil {
		return stdout.String(), fmt.Errorf("%s on %s: %w: %s", cmd.Args[0], h.Name, err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}
