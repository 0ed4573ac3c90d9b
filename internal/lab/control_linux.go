package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// passedSignals are those that would end the lab, but are meant for its command.
var passedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2}

// RunControl runs a command on the machine, in a mount namespace in which the
// hosts' names resolve and ssh has their key, and returns its exit status as a
// shell would. Whatever the command leaves running is killed. It needs Config.SSH.
func (l *Lab) RunControl(control Control) (status int, err error) {
	if len(control.Args) == 0 || l.keys == nil {
		return 0, errors.New("a control node needs a command, and a lab with ssh")
	}
	powerURL, switchboard, err := l.openSwitchboard()
	if err != nil {
		return 0, err
	}
	defer switchboard.Close()
	theirs, lifeline, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer lifeline.Close()
	supervisor := l.supervisorCommand(control, theirs, powerURL)
	err = onSpareThread(func() error { return startWithheld(supervisor) })
	_ = theirs.Close()
	if err != nil {
		return 0, fmt.Errorf("start the control node: %w", err)
	}
	// The supervisor starts nothing until it has its orders.
	mounts, err := os.Open(mountNamespaceOf(supervisor.Process.Pid))
	if err != nil {
		return 0, errors.Join(fmt.Errorf("start the control node: %w", err), supervisor.Process.Kill(), supervisor.Wait())
	}
	defer mounts.Close()
	defer killAllIn(mounts)
	ended := make(chan error, 1)
	go func() { ended <- supervisor.Wait() }()

	// A write fails only if the supervisor has ended, which Wait reports.
	orders := json.NewEncoder(lifeline)
	_ = orders.Encode(controlSpec{HostsFile: l.hostsFile(), SSHConfig: sshConfig(l.Hosts), SSHFiles: l.keys.clientFiles()})
	for {
		select {
		case received := <-control.Signals:
			_ = orders.Encode(received)
		case err := <-ended:
			if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
				return 0, err
			}
			return shellStatus(unix.WaitStatus(supervisor.ProcessState.Sys().(syscall.WaitStatus))), nil
		}
	}
}

func (l *Lab) supervisorCommand(control Control, lifeline *os.File, powerURL string) *exec.Cmd {
	return &exec.Cmd{
		Path: thisExecutable,
		Args: append([]string{controlRole}, control.Args...),
		Env: append(os.Environ(),
			"QNEMESIS_LAB_NODES="+strings.Join(Names(len(l.Hosts)), ","),
			"QNEMESIS_LAB_CONTROL="+l.ControlAddr.String(),
			"QNEMESIS_LAB_KEY="+controlDir+"/"+keyFile,
			"QNEMESIS_LAB_POWER="+powerURL,
		),
		Stdin: control.Stdin, Stdout: control.Stdout, Stderr: control.Stderr,
		// The supervisor holds the network until the command is dead. Otherwise
		// its last packets to the hosts would leave by the default route.
		ExtraFiles:  []*os.File{lifeline, l.network.namespace},
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS},
	}
}

func shellStatus(status unix.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// CatchSignals catches the signals to pass to a control command, until stop.
// It leaves out those that a terminal has sent to the command already.
func CatchSignals() (signals <-chan os.Signal, stop func()) {
	caught, passed := make(chan os.Signal, 8), make(chan os.Signal, 8)
	catchPassedSignals(caught)
	go func() {
		for received := range caught {
			if (received == unix.SIGINT || received == unix.SIGQUIT) && inForeground() {
				continue
			}
			select {
			case passed <- received:
			default:
			}
		}
	}()
	return passed, func() {
		signal.Stop(caught)
		close(caught)
	}
}

func catchPassedSignals(caught chan<- os.Signal) {
	for _, s := range passedSignals {
		// Catching what nohup ignores would stop the command from ignoring it too.
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
