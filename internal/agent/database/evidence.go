package database

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

// evidence is what a process has open.
type evidence struct {
	// ports are those that it listens on.
	ports []uint64
	// log is one of the test's that it can write, if any.
	log string
	// peer is a node with which it has a connection, at one of its ports on either end.
	peer string
}

// serves leaves out a wrapper, which only holds the log, and a command-line client, which only connects.
func (e evidence) serves() bool { return len(e.ports) > 0 && (e.log != "" || e.peer != "") }

func (e evidence) String() string {
	text := "listens on " + strings.ReplaceAll(strings.Trim(fmt.Sprint(e.ports), "[]"), " ", ", ")
	if e.log != "" {
		text += " and writes " + e.log
	}
	if e.peer != "" {
		text += " and talks to " + e.peer
	}
	return text
}

// survey is one look at the node. It reads the node's sockets only if it has to.
type survey struct {
	logs    []string
	peers   map[netip.Addr]string
	sockets func() procfs.NetTCP
}

func newSurvey(globs []string, peers map[netip.Addr]string) survey {
	s := survey{peers: peers, sockets: sync.OnceValue(tcpSockets)}
	for _, glob := range globs {
		paths, _ := filepath.Glob(glob) // the config's check has seen it
		for _, path := range paths {
			if resolved, err := filepath.EvalSymlinks(path); err == nil {
				absolute, _ := filepath.Abs(resolved)
				s.logs = append(s.logs, absolute)
			}
		}
	}
	return s
}

//nolint:staticcheck // netlink, which procfs recommends, needs a kernel module that a container can't load
func tcpSockets() procfs.NetTCP {
	proc, _ := procfs.NewDefaultFS()
	v4, _ := proc.NetTCP()
	v6, _ := proc.NetTCP6() // it is missing without IPv6
	return append(v4, v6...)
}

func (s survey) of(p Process) (e evidence) {
	const listening, ownerWrites = 0x0a, 0o200
	own := map[uint64]bool{}
	descriptors, _ := os.ReadDir(p.file("fd"))
	for _, fd := range descriptors {
		target, _ := os.Readlink(p.file("fd/" + fd.Name()))
		var inode uint64
		if _, err := fmt.Sscanf(target, "socket:[%d]", &inode); err == nil {
			own[inode] = true
		} else if slices.Contains(s.logs, target) {
			if link, err := fd.Info(); err == nil && link.Mode()&ownerWrites != 0 {
				e.log = target
			}
		}
	}
	if len(own) == 0 {
		return e
	}
	for _, socket := range s.sockets() {
		if own[socket.Inode] && socket.St == listening {
			e.ports = append(e.ports, socket.LocalPort)
		}
	}
	slices.Sort(e.ports)
	e.ports = slices.Compact(e.ports)
	for _, socket := range s.sockets() {
		remote, _ := netip.AddrFromSlice(socket.RemAddr)
		atItsPort := slices.Contains(e.ports, socket.LocalPort) || slices.Contains(e.ports, socket.RemPort)
		if peer := s.peers[remote.Unmap()]; peer != "" && own[socket.Inode] && atItsPort {
			e.peer = peer
		}
	}
	return e
}
