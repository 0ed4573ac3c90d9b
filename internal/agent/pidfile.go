package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	stopPoll = 20 * time.Millisecond
	// stopTimeout is well over what an agent takes to remove its probes and give up on the server.
	stopTimeout = 30 * time.Second
)

// ClaimPIDFile writes this process's id to path, and locks the file until release.
// The lock, not the id, says that the agent is running: ids are reused.
func ClaimPIDFile(path string) (release func(), err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	if !tryLock(file) {
		file.Close()
		return nil, fmt.Errorf("an agent is running already: stop it with qnemesis agent stop --pid-file %s", path)
	}
	if err = file.Truncate(0); err == nil {
		_, err = fmt.Fprintln(file, os.Getpid())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { os.Remove(path); file.Close() }, nil
}

func tryLock(file *os.File) bool { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }

// Stop stops the agent that holds a pid file, if any, and waits until it has sent its last events.
func Stop(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if tryLock(file) {
		return nil
	}
	var pid int
	if _, err := fmt.Fscan(file, &pid); err != nil || pid <= 0 {
		return fmt.Errorf("%s holds no process id", path)
	}
	if err := unix.Kill(pid, unix.SIGTERM); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("stopping process %d: %w", pid, err)
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for !tryLock(file) {
		if !sleep(ctx, stopPoll) {
			return fmt.Errorf("the agent, process %d, has not stopped: %w", pid, ctx.Err())
		}
	}
	return nil
}
