// Package database says which of a node's processes are the database's: those
// of a program that the user named, or those that it finds by what they do.
// It looks only in its own PID namespace.
package database

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Process is one that is running.
type Process struct {
	PID int
	// Name is what the program is called in a crash's summary.
	Name, Executable string
}

func (p Process) file(name string) string { return "/proc/" + strconv.Itoa(p.PID) + "/" + name }

// Mapped lists, in order, the files whose code the process has loaded.
func (p Process) Mapped() (paths []string) {
	process, err := procfs.NewProc(p.PID)
	if err != nil {
		return nil
	}
	mappings, _ := process.ProcMaps()
	for _, m := range mappings {
		if m.Perms.Execute && filepath.IsAbs(m.Pathname) {
			paths = append(paths, strings.TrimSuffix(m.Pathname, " (deleted)"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// processes lists those that wanted accepts.
func processes(wanted func(Process) bool) (all []Process) {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p := Process{PID: pid}
		executable, err := os.Readlink(p.file("exe"))
		p.Executable = strings.TrimSuffix(executable, " (deleted)")
		p.Name = filepath.Base(p.Executable)
		if err != nil || !wanted(p) {
			continue
		}
		if theirs, _ := os.Readlink(p.file("ns/pid")); theirs == namespace {
			all = append(all, p)
		}
	}
	return all
}

// Named is a program's name or absolute path.
type Named string

// Running also goes by the name that a process was started by, for a program behind a symbolic link.
func (n Named) Running() []Process {
	program := string(n)
	if resolved, err := filepath.EvalSymlinks(program); err == nil && filepath.IsAbs(program) {
		program = resolved
	}
	running := processes(func(p Process) bool {
		if filepath.IsAbs(program) || p.Name == program {
			return p.Executable == program || p.Name == program
		}
		name, _ := os.ReadFile(p.file("comm"))
		return string(name) == program+"\n"
	})
	for i := range running {
		running[i].Name = filepath.Base(string(n))
	}
	return running
}

// Unseen is the problem if it never runs.
func (n Named) Unseen() string { return string(n) + " has not been seen running" }
