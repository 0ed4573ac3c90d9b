package lab

import (
	"os/exec"
	"path/filepath"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Command is exec.Command, but also searches the sbin directories, which PATH often lacks.
func Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	for _, dir := range filepath.SplitList(systemPath) {
		if cmd.Err == nil {
			break
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			cmd.Path, cmd.Err = path, nil
		}
	}
	return cmd
}
