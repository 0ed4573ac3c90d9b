package wrapped

import (
	"os"
	"os/exec"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of whatever the command leaves behind, even in another session.
func adoptOrphans(command *exec.Cmd) error {
	command.SysProcAttr.Pdeathsig = unix.SIGTERM
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

func killOrphans() {
	processes, _ := procfs.AllProcs() // The caller tries again.
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() {
			_ = unix.Kill(process.PID, unix.SIGKILL)
		}
	}
}
