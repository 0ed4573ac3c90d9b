package wrapped

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// keeperName is the first argument with which this program becomes a keeper.
	keeperName = "qnemesis-keeper"
	// stopGrace is how long a command gets to heal its cluster once it is told to end.
	stopGrace = 30 * time.Second
	pollEvery = 10 * time.Millisecond
	// exitUnknown is Jepsen's highest exit status that stands for a verdict.
	exitUnknown = 2
)

func init() {
	if len(os.Args) > 1 && os.Args[0] == keeperName {
		_ = json.NewEncoder(os.Stdout).Encode(keep(os.Args[1:])) // Its parent may be dead.
		// Not os.Exit, at which the race detector sleeps for a second.
		syscall.Exit(0)
	}
}

// ending is a keeper's report of how its command ended.
type ending struct {
	Status syscall.WaitStatus
	// Unstarted says why the command never ran.
	Unstarted string
}

func (e ending) String() string {
	if e.Status.Signaled() {
		return fmt.Sprint("signal: ", e.Status.Signal())
	}
	return fmt.Sprint("exit status ", e.Status.ExitStatus())
}

// died tells a crash from Jepsen's exit status for a verdict.
func (e ending) died() bool { return !e.Status.Exited() || e.Status.ExitStatus() > exitUnknown }

// runKept runs a command under a keeper: a process that ends the command, and all that
// it started, when its input closes. That happens even if this process is killed.
func runKept(ctx context.Context, folder string, args, env []string, log *os.File) (end ending, err error) {
	self, err := os.Executable()
	if err != nil {
		return end, err
	}
	keeper := exec.CommandContext(ctx, self, args...)
	keeper.Args[0], keeper.Dir, keeper.Env, keeper.Stderr = keeperName, folder, env, log
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return end, err
	}
	keeper.Cancel = lifeline.Close
	report, err := keeper.Output()
	if json.Unmarshal(report, &end) != nil {
		return end, fmt.Errorf("the command's keeper failed: %w", err)
	} else if end.Unstarted != "" {
		return end, errors.New("starting the command: " + end.Unstarted)
	}
	return end, nil
}

func keep(args []string) ending {
	told, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	command := exec.Command(args[0], args[1:]...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	// In a group of its own, a launcher such as lein can be ended together with its JVM.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := adoptOrphans(command); err != nil {
		return ending{Unstarted: err.Error()}
	}
	if err := command.Start(); err != nil {
		return ending{Unstarted: err.Error()}
	}
	// A command that can't be ended has no status of its own.
	end := ending{Status: syscall.WaitStatus(syscall.SIGKILL)}
	ended := make(chan syscall.WaitStatus, 1)
	go reap(command.Process.Pid, ended)
	select {
	case end.Status = <-ended:
	case <-told.Done():
	}
	endGroup(command.Process.Pid)
	for tooLate := time.After(stopGrace); ; {
		select {
		case status, children := <-ended:
			if !children {
				return end
			}
			end.Status = status
		case <-time.After(pollEvery):
			killOrphans()
		case <-tooLate:
			fmt.Fprintln(os.Stderr, "qnemesis: a process of this command can't be killed: it is stuck in the kernel, or another user's")
			return end
		}
	}
}

// reap sends the status of one child, and closes the channel when there are no children left.
func reap(child int, ended chan<- syscall.WaitStatus) {
	defer close(ended)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		} else if pid == child {
			ended <- status
			child = 0
		}
	}
}

func endGroup(group int) {
	_ = syscall.Kill(-group, syscall.SIGTERM) // It may be empty already.
	for began := time.Now(); syscall.Kill(-group, syscall.SIGCONT) == nil; time.Sleep(pollEvery) {
		if time.Since(began) > stopGrace {
			_ = syscall.Kill(-group, syscall.SIGKILL)
			return
		}
	}
}
