package observetest

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
)

// Planted is a run of one of the programs in internal/agent/testdata.
type Planted struct {
	*exec.Cmd
	t       testing.TB
	input   io.WriteCloser
	replies *bufio.Reader
}

// Start starts cmd, which is killed when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Planted {
	t.Helper()
	if cmd.SysProcAttr == nil {
		// When a process group is orphaned, the kernel resumes its stopped members.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return &Planted{cmd, t, input, bufio.NewReader(output)}
}

// Tell sends commands, and doesn't wait for them.
func (p *Planted) Tell(commands string) {
	p.t.Helper()
	if _, err := io.WriteString(p.input, commands); err != nil {
		p.t.Fatalf("%v; the program ended with %v", err, p.Wait())
	}
}

// Do sends commands, and waits until they are done.
func (p *Planted) Do(commands string) {
	p.t.Helper()
	p.Tell(commands + ".")
	if _, err := p.replies.ReadString('.'); err != nil {
		p.t.Fatalf("%v; the program ended with %v", err, p.Wait())
	}
}

// FreePort is one on 127.0.0.1, for a program to listen on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
