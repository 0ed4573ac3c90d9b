package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"qnemesis/internal/must"
	"qnemesis/server"
)

// pipeListener accepts connections in memory, which keep to synctest's virtual time.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }

func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestABodyThatStallsIsRefusedAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := must.Get(server.New(server.Config{Data: t.TempDir(), Token: "t"}))
		defer handler.Close()
		ctx, stop := context.WithCancel(t.Context())
		listener, stopped := make(pipeListener), make(chan error)
		go func() { stopped <- serveUntilDone(ctx, listener, handler) }()

		ours, theirs := net.Pipe()
		listener <- theirs
		began := time.Now()
		must.Do(ours.SetDeadline(began.Add(2 * time.Minute)))
		must.Get(io.WriteString(ours, "POST /v1/runs HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer t\r\nContent-Length: 9\r\n\r\n{:na"))
		reply, err := http.ReadResponse(bufio.NewReader(ours), nil)
		must.Do(err)
		defer reply.Body.Close()
		if waited := time.Since(began); reply.StatusCode != http.StatusRequestTimeout || waited != time.Minute {
			t.Errorf("%s after %v", reply.Status, waited)
		}
		must.Do(ours.Close())
		stop()
		must.Do(<-stopped)
	})
}

func TestAnIPv4AddressOpensNoIPv6One(t *testing.T) {
	listener := must.Get(serveOptions{Config: server.Config{Token: "t"}, listen: "0.0.0.0:0"}.openListener())
	defer listener.Close()
	if address := listener.Addr().(*net.TCPAddr); address.IP.To4() == nil {
		t.Errorf("it listens on %v", address)
	}
}

func TestRunBesideAServerSaysHowToUseIt(t *testing.T) {
	data := t.TempDir()
	defer must.Get(server.New(server.Config{Data: data})).Close()
	if _, err := executeRoot(t, "run", "--campaign", "c", "--data", data); !strings.Contains(fmt.Sprint(err), "--server ADDRESS") {
		t.Errorf("got %v", err)
	}
}
