package lab

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

type hostState struct {
	// mutex keeps init from being reaped, and its id reused, while the id is in use.
	mutex  sync.RWMutex
	init   *exec.Cmd
	halted bool
	// lifeline is init's standard input. Init ends when it closes, as it does when this process dies.
	lifeline io.WriteCloser
}

var hostEnv = []string{"PATH=" + systemPath, "HOME=/root", "USER=root"}

func (h *Host) boot(ctx context.Context, network *network, spec hostSpec) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	report, err := h.startInit()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	if err := network.connectHost(h.Name, h.init.Process.Pid); err != nil {
		return err
	}
	spec.Name, spec.Addr = h.Name, h.Addr
	sendErr := json.NewEncoder(h.lifeline).Encode(spec)
	reader := bufio.NewReader(report)
	line, _ := reader.ReadString('\n')
	if line == readyLine {
		return nil
	}
	_ = h.lifeline.Close()
	rest, _ := io.ReadAll(reader)
	if err := ctx.Err(); err != nil {
		return err
	}
	return errors.Join(fmt.Errorf("its init failed: %s", strings.TrimSpace(line+string(rest))), sendErr)
}

func (h *Host) startInit() (report io.ReadCloser, err error) {
	cmd := &exec.Cmd{Path: thisExecutable, Args: []string{initRole, h.Name}, Env: hostEnv, Dir: "/"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	if h.lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if report, err = cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := onSpareThread(func() error { return startWithheld(cmd) }); err != nil {
		return nil, err
	}
	h.init = cmd
	return report, nil
}

func startWithheld(cmd *exec.Cmd) error {
	if err := withholdCapabilities(); err != nil {
		return err
	}
	return cmd.Start()
}

// halt kills init, at which the kernel kills every other process in the host.
func (h *Host) halt() error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	wasRunning := h.init != nil && !h.halted
	h.halted = true
	if !wasRunning {
		return nil
	}
	if err := h.init.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("halt %s: %w", h.Name, err)
	}
	_ = h.init.Wait() // says only that it was killed
	return nil
}

// Start starts a program in the host, as root, in a session of its own. The
// command's Path and Dir are the host's; without an Env it gets a bare one.
// Wait on the Process, not on the command.
func (h *Host) Start(cmd *exec.Cmd) (*Process, error) {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	if h.halted {
		return nil, ErrClosed
	}
	if cmd.Env == nil {
		cmd.Env = hostEnv
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	err := onSpareThread(func() error {
		if err := enter(h.init.Process.Pid, "net", "uts", "ipc", "pid", "mnt"); err != nil {
			return err
		}
		return startWithheld(cmd)
	})
	if err != nil {
		return nil, fmt.Errorf("start %s on %s: %w", cmd.Path, h.Name, err)
	}
	process := &Process{cmd: cmd, done: make(chan struct{})}
	// A host can't finish halting until its processes are reaped, so that isn't left to the caller.
	go func() {
		process.err = cmd.Wait()
		close(process.done)
	}()
	return process, nil
}

// inside runs work on a thread that has the host's files.
func (h *Host) inside(work func() error) error {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	if h.halted {
		return ErrClosed
	}
	return onSpareThread(func() error {
		if err := enter(h.init.Process.Pid, "mnt"); err != nil {
			return err
		}
		return work()
	})
}

// Path is where this process finds a file of the host's, until the lab closes.
// A symbolic link to an absolute path, such as /var/run, leads out of the host.
func (h *Host) Path(path string) string {
	return filepath.Join("/proc", strconv.Itoa(h.init.Process.Pid), "root", filepath.Join("/", path))
}
