package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The supervisor's descriptors after the standard three.
const (
	lifelineFD = 3
	networkFD  = 4
)

// Exit statuses for a command that never ran. The last two are a shell's.
const (
	statusNoLab         = 2
	statusNotExecutable = 126
	statusNotFound      = 127
)

// controlSpec is the first value on the supervisor's lifeline. Signal numbers follow it.
type controlSpec struct {
	HostsFile string
	SSHConfig string
	SSHFiles  map[string]string
}

// superviseControl is the parent of the control command. It outlives a lab
// that is killed, just long enough to kill all that the command started.
func superviseControl() int {
	unix.CloseOnExec(lifelineFD)
	unix.CloseOnExec(networkFD)
	catchPassedSignals(make(chan os.Signal, 1))
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)
	orders := json.NewDecoder(os.NewFile(lifelineFD, "lifeline"))
	if err := setUpControl(orders); err != nil {
		fmt.Fprintln(os.Stderr, "qnemesis: set up the control node:", err)
		return statusNoLab
	}

	command := exec.Command(os.Args[1], os.Args[2:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if err := command.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "qnemesis:", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return statusNotFound
		}
		return statusNotExecutable
	}
	// Leave the lab's process group, to survive a kill of the whole of it.
	_ = unix.Setpgid(0, 0)
	go passSignals(orders, command.Process)
	defer killDescendants()
	return awaitStatus(command.Process.Pid, deaths)
}

func setUpControl(orders *json.Decoder) error {
	var spec controlSpec
	if err := orders.Decode(&spec); err != nil {
		return err
	}
	// Orphans become children of this process, where killDescendants finds them.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	if err := mount("none", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	machineHosts, err := os.ReadFile("/etc/hosts")
	if err != nil {
		return err
	}
	machineConfig, _ := os.ReadFile("/etc/ssh/ssh_config") // optional
	if err := shadow("/etc/ssh", "ssh_config", filepath.Base(controlDir)); err != nil {
		return err
	}
	return errors.Join(
		replaceFiles("/etc/ssh", 0o644, map[string]string{"ssh_config": spec.SSHConfig + string(machineConfig)}),
		replaceFiles(controlDir, 0o600, spec.SSHFiles),
		replaceFiles(controlDir, 0o644, map[string]string{"hosts": mergeHosts(spec.HostsFile, string(machineHosts))}),
		bind(controlDir+"/hosts", "/etc/hosts"),
	)
}

// mergeHosts joins two hosts files. The machine's loses the lab's names: a
// Jepsen user may well have a real n1, and no fault must reach it.
func mergeHosts(lab, machine string) string {
	labWords := strings.Fields(lab)
	var merged strings.Builder
	merged.WriteString(lab)
	for line := range strings.Lines(machine) {
		entry, _, _ := strings.Cut(line, "#")
		words := slices.DeleteFunc(strings.Fields(entry), func(word string) bool {
			return slices.Contains(labWords, strings.ToLower(word))
		})
		if len(words) > 1 {
			merged.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return merged.String()
}

// passSignals kills the command when the lifeline closes, as it does if the lab dies.
func passSignals(orders *json.Decoder, command *os.Process) {
	var number unix.Signal
	for orders.Decode(&number) == nil {
		_ = command.Signal(number)
	}
	_ = command.Kill()
}

func awaitStatus(command int, deaths <-chan os.Signal) int {
	for status := -1; ; <-deaths {
		reap(func(pid int, ended unix.WaitStatus) {
			if pid == command {
				status = shellStatus(ended)
			}
		})
		if status >= 0 {
			return status
		}
	}
}
