package database

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// searchInterval spaces the searches, which read every process's descriptors.
	searchInterval = 250 * time.Millisecond
	maxCommands    = 256
)

// Finder chooses the database's programs once: those that are serving when any first is.
//
// Tools often share an executable with the database, as on a JVM, and their exits are no crashes.
// So a later process counts only if it is seen to take the database's place.
type Finder struct {
	logs   []string
	peers  map[netip.Addr]string
	chosen func(description string)

	searched time.Time
	// ports has those that each chosen executable listened on.
	ports map[string][]uint64
	// commands are the command lines that the database has had, and members its processes at the last look.
	commands map[string]bool
	members  map[int]string
}

// NewFinder takes the test's logs, as paths or globs, and the other nodes. It calls chosen once.
func NewFinder(logs []string, peers map[netip.Addr]string, chosen func(description string)) *Finder {
	return &Finder{logs: logs, peers: peers, chosen: chosen, ports: map[string][]uint64{}, commands: map[string]bool{}, members: map[int]string{}}
}

// Unseen is the problem if it finds nothing.
func (f *Finder) Unseen() string {
	return "no database was found at the start of the run, and until one is, its deaths and file operations are missed: " +
		"nothing that listens on a TCP port writes the logs or talks to another node. Give its program as the agent's :process"
}

// Running lists the database's processes.
func (f *Finder) Running() []Process {
	if len(f.ports) == 0 && !f.choose() {
		return nil
	}
	candidates := processes(func(p Process) bool { return f.ports[p.Executable] != nil })
	var running, newcomers []Process
	members := map[int]string{}
	for _, p := range candidates {
		if command, ok := f.members[p.PID]; ok {
			running, members[p.PID] = append(running, p), command
		} else {
			newcomers = append(newcomers, p)
		}
	}
	f.members = members
	node := newSurvey(nil, f.peers)
	for _, p := range newcomers {
		if f.admit(p, node) {
			running = append(running, p)
		}
	}
	return running
}

func (f *Finder) admit(p Process, node survey) bool {
	command := commandOf(p)
	_, isChild := f.members[parentOf(p.PID)]
	switch {
	case command == "":
		return false
	case isChild:
		// It is a worker, or the daemon that its parent is about to leave behind. Its command line proves nothing.
		f.members[p.PID] = command
		return true
	case f.commands[command] && !f.isRunning(command):
		// It is a restart, which may die before it listens. A second start, beside the first, is not.
	default:
		e := node.of(p)
		if e.peer == "" && !slices.ContainsFunc(e.ports, func(port uint64) bool { return slices.Contains(f.ports[p.Executable], port) }) {
			return false
		}
	}
	f.enrol(p, command)
	return true
}

func (f *Finder) isRunning(command string) bool {
	for _, other := range f.members {
		if other == command {
			return true
		}
	}
	return false
}

func (f *Finder) enrol(p Process, command string) {
	if f.members[p.PID] = command; len(f.commands) < maxCommands {
		f.commands[command] = true
	}
}

func (f *Finder) choose() bool {
	if time.Since(f.searched) < searchInterval {
		return false
	}
	f.searched = time.Now()
	node, found := newSurvey(f.logs, f.peers), map[int]evidence{}
	all := processes(func(Process) bool { return true })
	for _, p := range all {
		if e := node.of(p); e.serves() {
			found[p.PID] = e
		}
	}
	var descriptions []string
	for _, p := range all {
		if e, ok := found[p.PID]; ok && !descendsFrom(p.PID, found) {
			f.ports[p.Executable] = append(f.ports[p.Executable], e.ports...)
			f.enrol(p, commandOf(p))
			descriptions = append(descriptions, fmt.Sprintf("%s (process %d), which %v", p.Executable, p.PID, e))
		}
	}
	if descriptions != nil {
		f.chosen(strings.Join(descriptions, "; "))
	}
	return descriptions != nil
}

// descendsFrom finds the database's own helpers, such as one that it starts to receive a snapshot.
func descendsFrom(pid int, ancestors map[int]evidence) bool {
	for pid = parentOf(pid); pid > 0; pid = parentOf(pid) {
		if _, ok := ancestors[pid]; ok {
			return true
		}
	}
	return false
}

// parentOf is 0 for a process that has gone.
func parentOf(pid int) int {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, _ := process.Stat()
	return stat.PPID
}

// commandOf is empty while a process is starting or ending.
func commandOf(p Process) string {
	line, _ := os.ReadFile(p.file("cmdline"))
	return string(line)
}
