package database

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/must"
)

// node has one executable, as a JVM does, for its database and its tools.
type node struct {
	*Finder
	t                  *testing.T
	program, log, port string
	chosen             []string
}

func newNode(t *testing.T, peers map[netip.Addr]string) *node {
	t.Parallel()
	n := &node{t: t, program: observetest.Compile(t, "gcc", "server.c"), log: filepath.Join(t.TempDir(), "db.log"), port: observetest.FreePort(t)}
	must.Do(os.WriteFile(n.log, nil, 0o600))
	n.Finder = NewFinder([]string{filepath.Dir(n.log) + "/*.log"}, peers, func(description string) { n.chosen = append(n.chosen, description) })
	return n
}

// run starts a shell script, in which $0 is the program, $1 the port and $2 the log.
func (n *node) run(script, commands string) *observetest.Planted {
	p := observetest.Start(n.t, exec.Command("/bin/sh", "-c", script, n.program, n.port, n.log))
	p.Do(commands)
	return p
}

func (n *node) expect(what string, want ...*observetest.Planted) {
	n.t.Helper()
	n.searched = time.Time{}
	got := n.Running()
	if !slices.EqualFunc(got, want, func(p Process, w *observetest.Planted) bool { return p.PID == w.Process.Pid }) {
		n.t.Fatalf("%s: got %v, want %d processes", what, got, len(want))
	}
}

func kill(p *observetest.Planted) { _ = p.Process.Kill(); _ = p.Wait() }

const database = `exec "$0" "$1" 2>>"$2"`

func TestToolsAreNotTheDatabaseAndItsRestartsAre(t *testing.T) {
	n := newNode(t, nil)
	n.run(`exec "$0" 0 3<"$2"`, "l")
	db := n.run(database, "")
	n.expect("a server that reads the log, and a writer that doesn't listen")
	db.Do("l")
	n.expect("a server that writes it", db)

	n.run(`exec "$0" "$1" status 2>>"$2"`, "c")
	n.run(`exec "$0" 0 repair 2>>"$2"`, "l")
	second := n.run(database, "")
	n.expect("a client, a tool with a port of its own, and a second start", db)
	kill(second)

	kill(db)
	n.expect("after a kill")
	db = n.run(database, "")
	n.expect("a restart that is not yet listening", db)
	kill(db)
	db = n.run(`exec "$0" "$1" --rejoin`, "l")
	n.expect("a restart with other flags", db)
	if want := fmt.Sprintf("which listens on %s and writes %s", n.port, n.log); len(n.chosen) != 1 || !strings.HasSuffix(n.chosen[0], want) {
		t.Errorf("chose %q", n.chosen)
	}
}

func TestAWrapperIsNotTheDatabase(t *testing.T) {
	n := newNode(t, nil)
	wrapper := n.run(`exec 2>>"$2"; "$0" "$1"; exit`, "l")
	defer wrapper.Tell("x")
	if got := n.Running(); len(got) != 1 || got[0].Executable != n.program || parentOf(got[0].PID) != wrapper.Process.Pid {
		t.Errorf("got %v", got)
	}
}

func TestTalkWithAnotherNodeIsEnough(t *testing.T) {
	peer := netip.MustParseAddr("127.77.0.2")
	n := newNode(t, map[netip.Addr]string{peer: "n2"})
	db := n.run(`exec "$0" "$1"`, "l")
	connect := func(from netip.Addr) {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
		conn := must.Get(dialer.Dial("tcp", "127.0.0.1:"+n.port))
		t.Cleanup(func() { conn.Close() })
		db.Do("a")
	}
	connect(peer.Next())
	n.expect("a server with a client")
	connect(peer)
	n.expect("a server with a peer", db)
	if !strings.HasSuffix(n.chosen[0], "talks to n2") {
		t.Errorf("chose %q", n.chosen)
	}
}
