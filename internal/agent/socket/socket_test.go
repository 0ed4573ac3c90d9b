package socket

import (
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/agent/observe/observetest"
)

func TestLinesBecomeEvents(t *testing.T) {
	for _, address := range []string{filepath.Join(t.TempDir(), "s"), "127.0.0.1:0"} {
		sink := &observetest.Sink{}
		server, err := Listen(address, sink)
		if err != nil {
			t.Fatal(err)
		}
		stop := observetest.Run(t, server.Run)
		bound := server.listener.Addr()
		if _, err := Listen(bound.String(), sink); err == nil {
			t.Errorf("%s was taken from a running agent", bound)
		}
		conn, err := net.Dial(bound.Network(), bound.String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := conn.Write([]byte("vote send=m1\n\nsend=m2\n" + strings.Repeat("x", 9000) + "\ngot  vote recv=m1\r\n")); err != nil {
			t.Fatal(err)
		}
		sink.AwaitEvents(t, 2)
		stop() // with the client still connected
		got := sink.Report()
		if !slices.Equal(got.Kinds(), []string{"app:vote", "app:got vote"}) || got.Dropped != 2 || len(got.Problems) != 2 {
			t.Fatalf("got %+v", got)
		}
		if id := got.Events[0].Send; id == 0 || id != got.Events[1].Recv {
			t.Errorf("the receive does not match its send: %+v", got.Events)
		}
	}
}

func TestOnlyLocalAddressesAreAccepted(t *testing.T) {
	for address, want := range map[string]bool{"/run/q.sock": true, "[::1]:7": true, "0.0.0.0:7": false, ":7": false, "q.sock": false} {
		if err := CheckAddress(address); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}
