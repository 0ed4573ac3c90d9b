package mallory_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"qnemesis/internal/mallory"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// The capture has two partitions and a kill, chosen by another server.
func TestReplayWithoutTheFirewall(t *testing.T) {
	f := newFork(t, server.Config{Mallory: server.MalloryConfig{Strategy: nemesis.Paper, Seed: 7}})
	capture, err := os.ReadFile("testdata/wire.jsonl")
	f.check(err)
	for line := range strings.Lines(string(capture)) {
		var request struct{ Path, Body string }
		f.check(json.Unmarshal([]byte(line), &request))
		status, reply := f.send(http.MethodPost, request.Path, request.Body)
		if refused := status != http.StatusOK; refused != strings.HasPrefix(request.Path, "/firewall/") {
			t.Fatalf("%s: %d %s", request.Path, status, reply)
		}
	}
	run := f.lastRun()
	if run.Name != "wire" || run.Strategy != nemesis.Paper || run.Seed != 7 || len(run.Nodes) != 3 || run.Verdict != "inconclusive" {
		t.Errorf("the run is %+v", run)
	}
	if run.Ops != 20 || run.NemesisOps != 16 || run.Faults != 1 || !warns(run, "partitions didn't happen") {
		t.Errorf("%d ops, %d of the nemesis, %d faults, warnings %q", run.Ops, run.NemesisOps, run.Faults, run.Warnings)
	}
}

func TestVerdictComesFromTheStore(t *testing.T) {
	for results, want := range map[string]string{
		"{:stats {:valid? true}, :valid? false}": "false",
		"{:e #object[x 0x1 \"y\"] :valid? true}": "true",
		"{:valid? :unknown}":                     "unknown",
		"{:secret 1}":                            "unknown",
	} {
		f, store := newFork(t, server.Config{}), t.TempDir()
		f.start(store)
		f.check(os.WriteFile(filepath.Join(store, "results.edn"), []byte(results[:5]), 0o600))
		f.end()
		if f.lastRun().Finished {
			t.Fatal("the run finished before its checker")
		}
		f.check(os.WriteFile(filepath.Join(store, "results.edn"), []byte(results), 0o600))
		for deadline := time.Now().Add(time.Minute); !f.lastRun().Finished && time.Now().Before(deadline); {
			time.Sleep(20 * time.Millisecond)
		}
		if run := f.lastRun(); run.Valid.Name() != want || (len(run.Findings) == 1) != (want == "false") || run.Store != store {
			t.Errorf("%s: the run is %+v", results, run)
		}
	}
}

func TestEveryRunIsFinished(t *testing.T) {
	data := t.TempDir()
	f := newFork(t, server.Config{Data: data, Mallory: server.MalloryConfig{Seed: 10}})
	f.begin(killOne)
	f.begin(killOne)
	f.post("/test/end")
	f.start(t.TempDir())
	f.end()
	f.begin(killOne)
	f.check(f.server.Close())

	runs := newFork(t, server.Config{Data: data}).runs()
	for i, why := range []string{"another test started", "ended in an error", "wrote no results.edn", "the server stopped"} {
		if run := runs[i]; run.Verdict != "inconclusive" || !warns(run, why) || run.Seed != int64(10+i) {
			t.Errorf("run %d should say %q: %+v", i, why, run)
		}
	}
	if runs[2].Strategy != nemesis.Jepsen {
		t.Errorf("a test with its own generator has the strategy %s", runs[2].Strategy)
	}
}

func (f *fork) wantAbort(why string) {
	f.Helper()
	if _, reply := f.tryPoll(); !strings.HasPrefix(reply, mallory.AbortPrefix) || !strings.Contains(reply, why) {
		f.Errorf("the poll should stop the test with %q, but got %s", why, reply)
	}
}

func TestSetupsReachOnlyTheirOwnTests(t *testing.T) {
	f := newFork(t, server.Config{})
	f.wantAbort("no test is running")

	f.announce(killOne)
	f.announce(killOne)
	for range 2 {
		f.start("store/toy/1")
		f.poll()
	}
	f.start("store/toy/1")
	f.wantAbort("no /nemesis/setup")

	f.announce(killOne)
	f.announce(membership)
	for range 2 {
		f.try("/test/start", "nodes", `["n1"]`)
		f.wantAbort("one by one")
	}
}

func TestBadInput(t *testing.T) {
	f := newFork(t, server.Config{})
	f.begin(killOne)
	for _, request := range [][3]string{
		{"/test/start", "nodes=7", "not a list"},
		{"/nemesis/setup", "nemesis=%7B", "the field nemesis"},
		{"/nemesis/setup", "nemesis=%7B%7D", ":nemeses"},
		{"/nemesis/op", "", "no field ctx"},
		{"/nemesis/op", "ctx=%7B%7D", ":time"},
		{"/client/invoke", "", "0 ops"},
		{"/client/complete", "op=%7B", "the field op"},
		{"/client/complete", "op=%", "not a form"},
		{"/firewall/enact", "pairs=1", "pairs of nodes"},
	} {
		if status, reply := f.send(http.MethodPost, request[0], request[1]); status != http.StatusBadRequest || !strings.Contains(reply, request[2]) {
			t.Errorf("%q: %d %s", request, status, reply)
		}
	}
	f.end()
	if run := f.lastRun(); len(f.runs()) != 1 || !warns(run, "2 ops were refused") {
		t.Errorf("warnings %q", run.Warnings)
	}
	if _, err := server.New(server.Config{Data: t.TempDir(), Mallory: server.MalloryConfig{Strategy: nemesis.Jepsen}}); err == nil {
		t.Error("the fork has no generator for the strategy jepsen to watch")
	}
}

func TestAccess(t *testing.T) {
	const local, remote = "127.0.0.1:40000", "192.0.2.1:40000"
	for _, c := range []struct {
		name, token string
		trust       bool
		peer        string
		header      http.Header
		allowed     bool
	}{
		{name: "no token, remote", trust: true, peer: remote},
		{name: "token, local", token: "t", peer: local},
		{name: "token sent", token: "t", peer: remote, header: http.Header{"Authorization": {"Bearer t"}}, allowed: true},
		{name: "trusted", token: "t", trust: true, peer: local, allowed: true},
		{name: "trusted, remote", token: "t", trust: true, peer: remote},
		{name: "trusted, another site's form", token: "t", trust: true, peer: local, header: http.Header{"Origin": {"http://example.com"}}},
		{name: "trusted, another name", token: "t", trust: true, peer: local, header: http.Header{"Host": {"example.com"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFork(t, server.Config{Token: c.token, Mallory: server.MalloryConfig{TrustLoopback: c.trust}})
			if f.peer = c.peer; c.header != nil {
				f.header = c.header
			}
			for _, path := range mallory.Paths() {
				status, _ := f.try(path)
				if barred := status == http.StatusUnauthorized || status == http.StatusForbidden; barred == c.allowed {
					t.Errorf("%s: %d", path, status)
				}
			}
			f.wantAbort(":error")
			if status, _ := f.send(http.MethodGet, "/v1/runs", ""); (status == http.StatusOK) != (c.name == "token sent") {
				t.Errorf("/v1/runs: %d", status)
			}
		})
	}
}
