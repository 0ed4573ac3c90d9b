// Package socket takes a system's own events, one a line:
//
//	KIND [send=ID] [recv=ID]
//
// An ID is any word that the sender and the receiver of a message both know.
package socket

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"qnemesis/internal/agent/observe"
)

const (
	maxKinds       = 200
	maxKindBytes   = 96
	maxLineBytes   = 4 << 10
	maxConnections = 256
	// stopGrace lets lines that are already written be read.
	stopGrace = 50 * time.Millisecond
)

type listener interface {
	net.Listener
	SetDeadline(time.Time) error
}

// Server reports the lines that its clients write.
type Server struct {
	listener listener
	kinds    *observe.Kinds
	sink     observe.Sink
}

// CheckAddress accepts the absolute path of a Unix socket, or a loopback address and port.
func CheckAddress(address string) error {
	if at, err := netip.ParseAddrPort(address); filepath.IsAbs(address) || err == nil && at.Addr().IsLoopback() {
		return nil
	}
	return fmt.Errorf("socket %q must be an absolute path, or a loopback address such as 127.0.0.1:7070", address)
}

// Listen listens on an address that CheckAddress accepts.
func Listen(address string, sink observe.Sink) (*Server, error) {
	s := &Server{kinds: observe.NewKinds("app:", maxKinds, sink), sink: sink}
	var err error
	if at, notTCP := netip.ParseAddrPort(address); notTCP == nil {
		s.listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	} else {
		s.listener, err = listenUnix(address)
	}
	return s, err
}

func listenUnix(path string) (listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
			return nil, fmt.Errorf("%s is in use", path)
		}
		os.Remove(path) // left by an agent that was killed
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	// The system seldom runs as root.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context) {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer s.listener.Close()
	defer context.AfterFunc(ctx, func() { _ = s.listener.SetDeadline(time.Now().Add(stopGrace)) })()
	slots := make(chan struct{}, maxConnections)
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return
			}
			s.sink.Problem("socket: %v", err)
			time.Sleep(stopGrace)
			continue
		}
		select {
		case slots <- struct{}{}:
			serving.Go(func() { s.serve(ctx, conn); <-slots })
		default:
			s.sink.Problem("socket: refused a connection beyond the limit of %d", maxConnections)
			conn.Close()
		}
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now().Add(stopGrace)) })()
	lines := bufio.NewReaderSize(conn, maxLineBytes)
	for {
		line, tooLong, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !tooLong {
			s.report(string(line))
			continue
		}
		s.reject(fmt.Errorf("it is over %d bytes", maxLineBytes))
		for tooLong {
			_, tooLong, _ = lines.ReadLine()
		}
	}
}

func (s *Server) report(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	event, err := parse(line)
	if err != nil {
		s.reject(err)
		return
	}
	event.At, event.Kind = observe.Now(), s.kinds.Of(event.Kind)
	s.sink.Event(event)
}

func (s *Server) reject(why error) {
	s.sink.Dropped(1)
	s.sink.Problem("socket: dropped a line: %v", why)
}

func parse(line string) (observe.Event, error) {
	var event observe.Event
	var words []string
	for word := range strings.FieldsSeq(strings.ToValidUTF8(line, "?")) {
		switch key, id, _ := strings.Cut(word, "="); {
		case word == "send=" || word == "recv=":
			return event, fmt.Errorf("%s has no id", word)
		case key == "send" && id != "":
			event.Send = observe.MessageID([]byte(id))
		case key == "recv" && id != "":
			event.Recv = observe.MessageID([]byte(id))
		default:
			words = append(words, word)
		}
	}
	event.Kind = strings.Join(words, " ")
	if event.Kind == "" || len(event.Kind) > maxKindBytes {
		return event, fmt.Errorf("its kind must have 1 to %d bytes", maxKindBytes)
	}
	return event, nil
}
