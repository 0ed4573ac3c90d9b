package etcd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"

	"qnemesis/edn"
	"qnemesis/internal/target"
)

func TestRegisterOnRealEtcd(t *testing.T) {
	member := startForTest(t, Config{Nodes: 1}).members[0]
	ok, mismatch := target.Reply{Type: edn.OK}, target.Reply{Type: edn.Fail}
	steps := []struct {
		request target.Request
		want    target.Reply
	}{
		{target.Request{F: target.Read}, target.Reply{Type: edn.OK, Value: target.Missing}},
		{target.Request{F: target.CAS, Old: 5, Value: 1}, mismatch},
		{target.Request{F: target.CAS, Old: target.Missing, Value: 2}, ok},
		{target.Request{F: target.CAS, Old: target.Missing, Value: 3}, mismatch},
		{target.Request{F: target.CAS, Old: 2, Value: 4}, ok},
		{target.Request{F: target.Read}, target.Reply{Type: edn.OK, Value: 4}},
		{target.Request{F: target.Write, Value: 5}, ok},
		{target.Request{F: target.CAS, Old: 4, Value: 6}, mismatch},
		{target.Request{F: target.Read}, target.Reply{Type: edn.OK, Value: 5}},
	}
	// After a timeout the key's state is unknown, so begin again on another.
	var got target.Reply
	for key := range 20 {
		for _, step := range steps {
			step.request.Key = key
			if got = member.client.apply(t.Context(), step.request); got.Error != "" {
				break
			}
			if got != step.want {
				t.Fatalf("%+v: got %+v, want %+v", step.request, got, step.want)
			}
		}
		if got.Error == "" {
			return
		}
	}
	t.Fatal(got.Error)
}

var loopback = netip.MustParseAddr("127.0.0.1")

// A write that is wrongly said to have failed, or is sent twice, makes a false alarm.
func TestSentRequestsNeverFailOrRepeat(t *testing.T) {
	for name, respond := range map[string]func(http.ResponseWriter){
		"server error": func(w http.ResponseWriter) {
			http.Error(w, `{"message":"etcdserver: no leader"}`, http.StatusServiceUnavailable)
		},
		"no header": func(w http.ResponseWriter) { fmt.Fprint(w, `{}`) },
		"cut short": func(w http.ResponseWriter) { fmt.Fprint(w, `{"header":{"member_id":"1"},"succ`) },
		"hang-up":   func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v3/maintenance/status" {
				return
			}
			requests.Add(1)
			respond(w)
		}))
		c := client{http: newHTTPClient(loopback), url: server.URL}
		for _, f := range []target.Func{target.Read, target.Write, target.CAS} {
			c.leads(t.Context()) // leaves a connection open: it is on those that net/http retries
			if reply := c.apply(t.Context(), target.Request{F: f}); reply.Type != edn.Info || reply.Error == "" {
				t.Errorf("%s, %s: got %+v", name, f, reply)
			}
		}
		server.Close()
		if n := requests.Load(); n > 3 {
			t.Errorf("%s: 3 ops made %d requests", name, n)
		}
	}
}
