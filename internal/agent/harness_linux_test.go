package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"qnemesis/edn"
	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
	"qnemesis/server"
)

const token = "a-token-for-the-agents-tests"

var buildDir string

func TestMain(m *testing.M) {
	buildDir = must.Get(os.MkdirTemp("", "qnemesis-build"))
	defer os.RemoveAll(buildDir)
	must.Do(os.Chmod(buildDir, 0o755))
	m.Run()
}

// qnemesis builds the real program, once.
var qnemesis = sync.OnceValue(func() string {
	program := filepath.Join(buildDir, "qnemesis")
	build := exec.Command("go", "build", "-o", program, testneed.Repo("cmd", "qnemesis"))
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	return program
})

// stage is a run on the real server, with a stand-in for Jepsen.
type stage struct {
	*client.Run
	t       testing.TB
	address string
	server  http.Handler
	began   time.Time
	// stopClient ends what begin started.
	stopClient func()
	// intercepts take the place of routes, by their last element.
	intercepts sync.Map
	// sending keeps the history in order.
	sending sync.Mutex
}

func newStage(t testing.TB, host string, nodes ...string) *stage {
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	real := must.Get(server.New(server.Config{Data: t.TempDir(), Token: token, Log: quiet}))
	s := &stage{t: t, server: real}
	front := &httptest.Server{Listener: must.Get(net.Listen("tcp", net.JoinHostPort(host, "0"))), Config: &http.Server{Handler: s}}
	front.Start()
	t.Cleanup(func() { real.Close(); front.Close() })
	s.address = front.URL
	s.Run = must.Get(client.New(front.URL, token).Start(t.Context(), nemesis.Setup{
		Name: "agent", Nodes: nodes, Concurrency: len(nodes), Strategy: nemesis.Jepsen,
		Faults: []nemesis.Fault{{F: edn.Keyword("kill"), Undo: &nemesis.Undo{F: edn.Keyword("start")}}},
	}))
	return s
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler, ok := s.intercepts.Load(path.Base(r.URL.Path)); ok {
		handler.(http.HandlerFunc)(w, r)
	} else {
		s.server.ServeHTTP(w, r)
	}
}

func (s *stage) intercept(route string, handler http.HandlerFunc) { s.intercepts.Store(route, handler) }

// body reads a request, and leaves it for the server to read again.
func body[T any](r *http.Request) (document T, ok bool) {
	text, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(text))
	return document, err == nil && edn.EDN.Unmarshal(text, &document) == nil
}

// record returns a function that lists the events sent from now on, by node.
func (s *stage) record() func(node string) []nemesis.Event {
	var mu sync.Mutex
	events := map[string][]nemesis.Event{}
	s.intercept("events", func(w http.ResponseWriter, r *http.Request) {
		if batch, ok := body[nemesis.Events](r); ok {
			mu.Lock()
			events[batch.Node] = append(events[batch.Node], batch.Events...)
			mu.Unlock()
		}
		s.server.ServeHTTP(w, r)
	})
	return func(node string) []nemesis.Event {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(events[node])
	}
}

// begin starts the run's clock, and a client that keeps the history moving until finish.
func (s *stage) begin() {
	s.began = time.Now()
	must.Get(s.Next(s.t.Context(), nemesis.Request{}))
	s.stopClient = observetest.Run(s.t, func(ctx context.Context) {
		for sleep(ctx, batchInterval) {
			now := s.addOps(edn.Op{Type: edn.Invoke, F: "read"}, edn.Op{Type: edn.OK, F: "read"})
			_, _ = s.Next(ctx, nemesis.Request{Time: now})
		}
	})
}

func (s *stage) addOps(ops ...edn.Op) time.Duration {
	s.sending.Lock()
	defer s.sending.Unlock()
	now := time.Since(s.began)
	for i := range ops {
		ops[i].Time = now
	}
	if err := s.AddOps(context.WithoutCancel(s.t.Context()), nemesis.Unnumbered, ops); err != nil {
		s.t.Error(err)
	}
	return now
}

// nemesis puts an op on one node in the history, around what it does.
func (s *stage) nemesis(f, node string, do func()) {
	op := edn.Op{Type: edn.Info, Process: edn.Nemesis, F: f, Value: edn.Vector(edn.String(node))}
	s.addOps(op)
	do()
	s.addOps(op)
}

func (s *stage) document() nemesis.Document { return must.Get(s.Document(s.t.Context())) }

func (s *stage) finish() nemesis.Document {
	s.stopClient()
	return must.Get(s.Finish(s.t.Context(), nemesis.Verdict{Valid: edn.Bool(true)}))
}

// command is the agent's command line for a node.
func (s *stage) command(program, node string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, append([]string{"agent", "--server", s.address, "--run", s.ID, "--node", node}, args...)...)
	cmd.Env = []string{"QNEMESIS_TOKEN=" + token}
	return cmd
}

// launched is an agent on the machine itself.
type launched struct {
	*exec.Cmd
	Readiness
}

func launch(t *testing.T, cmd *exec.Cmd) launched {
	t.Helper()
	output := must.Get(cmd.StdoutPipe())
	cmd.Stderr = t.Output()
	must.Do(cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	a := launched{Cmd: cmd}
	if err := json.NewDecoder(output).Decode(&a.Readiness); err != nil {
		t.Fatalf("the agent did not get ready: %v", errors.Join(err, cmd.Wait()))
	}
	return a
}

// needProbes skips where the kernel refuses them.
func (r Readiness) needProbes(t testing.TB) {
	if !slices.Contains(r.Sources, "functions") {
		testneed.Missing(t, "needs eBPF: %q", r.Problems)
	}
}

// procStatus is a field of /proc/PID/status.
func procStatus(proc, field string) string {
	status, _ := os.ReadFile(filepath.Join(proc, "status"))
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
