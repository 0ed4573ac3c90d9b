package agent

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Launch starts an agent as a new run of this executable. It hands the settings
// over on standard input, so that no command line names the database or holds the token.
type Launch struct {
	Config  Config
	PIDFile string
}

// Handover reads, in the new run, the Launch that started it.
func Handover() (launch Launch, err error) {
	if err := json.NewDecoder(os.Stdin).Decode(&launch); err != nil {
		return launch, fmt.Errorf("reading the agent's settings: %w", err)
	}
	return launch, nil
}

// prepare returns this executable's path, and an unnamed file for the new run's standard input.
func (l Launch) prepare() (executable string, input *os.File, err error) {
	if executable, err = os.Executable(); err != nil {
		return "", nil, err
	}
	if input, err = os.CreateTemp("", "qnemesis-agent"); err != nil {
		return "", nil, err
	}
	err = errors.Join(os.Remove(input.Name()), json.NewEncoder(input).Encode(l))
	if err == nil {
		_, err = input.Seek(0, io.SeekStart)
	}
	if err != nil {
		return "", nil, errors.Join(err, input.Close())
	}
	return executable, input, nil
}

// Replace replaces this process with the new run. It returns only if that fails.
func (l Launch) Replace(args []string) error {
	executable, input, err := l.prepare()
	if err != nil {
		return err
	}
	defer input.Close()
	if err := unix.Dup2(int(input.Fd()), syscall.Stdin); err != nil {
		return err
	}
	return syscall.Exec(executable, args, os.Environ())
}

// Detach starts the new run in a session of its own, logging beside its pid
// file, and copies its first line of output to ready.
func (l Launch) Detach(args []string, ready io.Writer) error {
	executable, input, err := l.prepare()
	if err != nil {
		return err
	}
	defer input.Close()
	log, err := os.OpenFile(l.PIDFile+".log", os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	earlier, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: executable, Args: args, Stdin: input, Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		status := cmd.Wait()
		const longestComplaint = 8 << 10
		complaint, _ := io.ReadAll(io.NewSectionReader(log, earlier, longestComplaint))
		return fmt.Errorf("the agent did not start (%w):\n%s", status, strings.TrimSpace(string(complaint)))
	}
	_, err = io.WriteString(ready, line)
	return err
}
