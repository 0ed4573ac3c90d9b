package mallory_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"qnemesis/edn"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// fork plays the fork's part against a real server, in virtual time.
type fork struct {
	testing.TB
	server *server.Server
	peer   string
	header http.Header
	now    time.Duration
}

func newFork(t testing.TB, config server.Config) *fork {
	t.Helper()
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	if config.Log = quiet; config.Data == "" {
		config.Data = t.TempDir()
	}
	s, err := server.New(config)
	if err != nil {
		t.Fatal(err)
	}
	f := &fork{TB: t, server: s, peer: "127.0.0.1:40000", header: http.Header{}}
	t.Cleanup(func() { f.check(s.Close()) })
	return f
}

func (f *fork) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fork) send(method, path, body string) (int, string) {
	request := httptest.NewRequest(method, "http://127.0.0.1:5000"+path, strings.NewReader(body))
	request.RemoteAddr, request.Header = f.peer, f.header
	if host := f.header.Get("Host"); host != "" {
		request.Host = host
	}
	reply := httptest.NewRecorder()
	f.server.ServeHTTP(reply, request)
	if mediaType := reply.Header().Get("Content-Type"); method == http.MethodPost && !strings.HasPrefix(mediaType, "text/") {
		f.Fatalf("%s: the fork can't read a reply in %s", path, mediaType)
	}
	return reply.Code, strings.TrimSpace(reply.Body.String())
}

// try posts fields, given as names and values in turn.
func (f *fork) try(path string, fields ...string) (int, string) {
	form := url.Values{}
	for field := range slices.Chunk(fields, 2) {
		form.Set(field[0], field[1])
	}
	return f.send(http.MethodPost, path, form.Encode())
}

func (f *fork) post(path string, fields ...string) string {
	f.Helper()
	status, reply := f.try(path, fields...)
	if status != http.StatusOK {
		f.Fatalf("%s %q: %d %s", path, fields, status, reply)
	}
	return reply
}

func (f *fork) announce(packages string) {
	f.Helper()
	f.post("/nemesis/setup", "nemesis", "{:nemeses ("+packages+")}")
}

func (f *fork) start(store string) {
	f.Helper()
	f.now = 0
	f.post("/test/start", "nodes", `["n1" "n2" "n3"]`, "store_path", store)
}

func (f *fork) begin(packages string) {
	f.Helper()
	f.announce(packages)
	f.start("store/toy/1")
}

func (f *fork) end() {
	f.Helper()
	f.post("/test/before_tear_down")
	f.post("/test/end")
}

func (f *fork) tryPoll() (int, string) {
	return f.try("/nemesis/op", "ctx", fmt.Sprintf("{:time %d, :free-threads #{:nemesis}}", f.now))
}

// poll lets time pass, and returns the reply.
func (f *fork) poll() edn.Value {
	f.Helper()
	f.now += 100 * time.Millisecond
	status, text := f.tryPoll()
	reply, err := edn.Parse([]byte(text))
	if status != http.StatusOK || err != nil {
		f.Fatalf("polling: %d %s: %v", status, text, err)
	}
	return reply
}

func (f *fork) nemesisOp(path string, name, value edn.Value) {
	f.Helper()
	f.post(path, "op", fmt.Sprintf("{:type :info, :f %v, :value %v, :time %d, :process :nemesis}", name, value, f.now))
}

// play carries out each op that dispatch accepts, until there have been enough.
func (f *fork) play(ops int, dispatch func(name string, reply edn.Value) bool) {
	f.Helper()
	for ops > 0 {
		if f.now > time.Hour {
			f.Fatalf("the server stalled with %d ops to go", ops)
		}
		reply := f.poll()
		if name, ok := reply.Get("f"); ok && dispatch(name.Name(), reply) {
			f.nemesisOp("/client/invoke", name, field(reply, "value"))
			f.nemesisOp("/client/complete", name, field(reply, "value"))
			ops--
		}
	}
}

func field(m edn.Value, name string) edn.Value {
	value, _ := m.Get(name)
	return value
}

func (f *fork) runs() (runs []nemesis.Document) {
	f.Helper()
	_, text := f.send(http.MethodGet, "/v1/runs", "")
	f.check(edn.EDN.Unmarshal([]byte(text), &runs))
	return runs
}

func (f *fork) lastRun() nemesis.Document {
	f.Helper()
	runs := f.runs()
	if len(runs) == 0 {
		f.Fatal("there is no run")
	}
	return runs[len(runs)-1]
}

func warns(run nemesis.Document, words string) bool {
	return strings.Contains(strings.Join(run.Warnings, "\n"), words)
}
