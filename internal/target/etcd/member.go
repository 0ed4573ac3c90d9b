package etcd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"qnemesis/internal/lab"
)

// Where etcd is in each host. The machine's own /var/lib/etcd shows through, so it isn't used.
const (
	clientPort = 2379
	peerPort   = 2380
	dataDir    = "/var/lib/qnemesis-etcd"
	// logFile holds the member's output, through all its restarts.
	logFile = "/var/log/qnemesis-etcd.log"
)

// member is etcd on one host.
type member struct {
	host    *lab.Host
	flags   []string
	client  client
	crashes *crashQueue
	life    *life // nil after a kill
	paused  bool
	crashed atomic.Bool // at any time
}

// life is one etcd process, from start to death.
type life struct {
	process *lab.Process
	killed  atomic.Bool
	// over is closed when the process is dead, and reported if it crashed.
	over chan struct{}
}

// start does nothing to a member that is running, paused or not.
func (m *member) start() error {
	if m.life != nil {
		select {
		case <-m.life.process.Done():
			<-m.life.over
		default:
			return nil
		}
	}
	log, err := os.OpenFile(m.host.Path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	cmd := lab.Command("etcd", m.flags...)
	cmd.Stdout, cmd.Stderr = log, log
	process, err := m.host.Start(cmd)
	if err != nil {
		return err
	}
	m.life, m.paused = &life{process: process, over: make(chan struct{})}, false
	go m.watch(m.life, cmd, logStart)
	return nil
}

// watch goes by how the process died, so a crash just before a kill still counts.
func (m *member) watch(l *life, cmd *exec.Cmd, logStart int64) {
	defer close(l.over)
	_ = l.process.Wait() // the state says more
	if l.killed.Load() && cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return
	}
	m.crashed.Store(true)
	log, _ := os.ReadFile(m.host.Path(logFile))
	words := lastWords(string(log[min(logStart, int64(len(log))):]))
	m.crashes.add(crash{m.host.Name, fmt.Sprintf("etcd on %s ended by itself (%s):\n%s", m.host.Name, cmd.ProcessState, words)})
}

func (m *member) kill() error {
	if m.life == nil {
		return nil
	}
	m.life.killed.Store(true)
	if err := m.signal(syscall.SIGKILL); err != nil {
		return err
	}
	<-m.life.over
	m.life, m.paused = nil, false
	return nil
}

func (m *member) pause() error {
	m.paused = true
	return m.signal(syscall.SIGSTOP)
}

func (m *member) resume() error {
	m.paused = false
	return m.signal(syscall.SIGCONT)
}

// signal does nothing to a member that is down.
func (m *member) signal(signal os.Signal) error {
	if m.life == nil {
		return nil
	}
	if err := m.life.process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signalling etcd on %s: %w", m.host.Name, err)
	}
	return nil
}

// drop discards what arrives from the given nodes. Clients still get through.
func (m *member) drop(nodes []string) error {
	if len(nodes) == 0 {
		return nil
	}
	return m.iptables("-A", "INPUT", "-s", strings.Join(nodes, ","), "-j", "DROP")
}

func (m *member) heal() error { return m.iptables("-F") }

func (m *member) iptables(args ...string) error {
	_, err := m.host.Run(lab.Command("iptables", append(args, "-w")...))
	return err
}

func (m *member) saveLog(dir string) error {
	log, err := os.ReadFile(m.host.Path(logFile))
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, m.host.Name+".log"), log, 0o644)
	}
	if err != nil {
		return fmt.Errorf("saving the log of %s: %w", m.host.Name, err)
	}
	return nil
}
