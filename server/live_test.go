package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"qnemesis/internal/must"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

func (s site) watch(t *testing.T, path string, header http.Header) (*websocket.Conn, int) {
	t.Helper()
	socket, reply, err := websocket.DefaultDialer.DialContext(t.Context(), "ws"+strings.TrimPrefix(s.URL, "http")+path, header)
	if reply == nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if socket != nil {
		t.Cleanup(func() { socket.Close() })
		_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
	}
	return socket, reply.StatusCode
}

func TestLiveSendsEachRecordOnce(t *testing.T) {
	data := t.TempDir()
	s := open(t, server.Config{Data: data})
	run := must.Get(s.Start(t.Context(), setupNamed("register")))
	var p player
	var steps, windows, traces int
	var last report.Update
	read := func(socket *websocket.Conn) error {
		last = report.Update{}
		err := socket.ReadJSON(&last)
		steps, windows, traces = steps+len(last.Steps), windows+len(last.Windows), traces+len(last.Traces)
		return err
	}

	p.play(t, run, 30)
	socket, _ := s.watch(t, "/v1/runs/"+run.ID+"/live", nil)
	if err := read(socket); err != nil || !strings.Contains(string(last.Document), fmt.Sprintf(`"ops":%d,`, p.sent)) {
		t.Fatalf("after %d ops, the first update has %s (%v)", p.sent, last.Document, err)
	}
	socket.Close()

	p.play(t, run, 30)
	socket, _ = s.watch(t, fmt.Sprintf("/v1/runs/%s/live?steps=%d&windows=%d&traces=%d", run.ID, last.Next.Steps, last.Next.Windows, last.Next.Traces), nil)
	p.play(t, run, 30)
	document := must.Get(run.Finish(t.Context(), valid))
	var err error
	for err == nil {
		err = read(socket)
	}
	if !websocket.IsCloseError(err, websocket.CloseNormalClosure) {
		t.Errorf("the socket ended with %v", err)
	}
	db := must.Get(store.OpenExisting(data))
	defer db.Close()
	if want := len(must.Get(db.Windows(run.ID, 0))); steps != document.Steps || windows != want || traces != 1 {
		t.Errorf("%d steps, %d windows and %d traces came; want %d, %d and 1", steps, windows, traces, document.Steps, want)
	}
}

func TestAStalledBrowserHoldsUpNeitherRunNorClose(t *testing.T) {
	data := t.TempDir()
	s := open(t, server.Config{Data: data})
	run := must.Get(s.Start(t.Context(), setupNamed("register")))
	db := must.Get(store.OpenExisting(data))
	defer db.Close()
	// This is more than a socket's buffers hold, so the server's write blocks.
	big := nemesis.Step{Number: 1 << 20, Why: strings.Repeat("x", 12<<20)}
	if err := db.Save(store.Update{Run: run.ID, Records: nemesis.Records{Steps: []nemesis.Step{big}}}); err != nil {
		t.Fatal(err)
	}
	socket, _ := s.watch(t, "/v1/runs/"+run.ID+"/live", nil)
	_, message, err := socket.NextReader()
	if err != nil {
		t.Fatal(err)
	}
	new(player).play(t, run, 30)
	must.Get(run.Finish(t.Context(), valid))
	s.stop(t)
	if json.NewDecoder(message).Decode(new(report.Update)) == nil {
		t.Error("the update came whole, so the write never blocked, or outlived the server")
	}
}

func TestPagesAreGuarded(t *testing.T) {
	const token = "open-sesame"
	plain, locked := open(t, server.Config{}), open(t, server.Config{Token: token})
	started := must.Get(locked.Start(t.Context(), setupNamed("register")))
	new(player).play(t, started, 3)
	must.Get(started.Finish(t.Context(), valid))
	run, bearer := "/v1/runs/"+started.ID, []string{"Authorization", "Bearer " + token}
	expect := func(s site, path string, want int, headers ...string) {
		t.Helper()
		if status, body := s.ask("GET "+path, "", headers...); status != want || strings.Contains(body, token) {
			t.Errorf("GET %s with %q: %d, want %d: %.200s", path, headers, status, want, body)
		}
	}
	for _, path := range []string{"/", "/v1/overview", run + "/live", run + "/report", run + "/shiviz"} {
		expect(locked, path, http.StatusOK, bearer...)
		expect(locked, path, http.StatusUnauthorized)
		expect(locked, path, http.StatusForbidden, append(bearer, "Origin", "http://elsewhere.test")...)
		expect(plain, path, http.StatusForbidden, "Host", "elsewhere.test")
	}
	for _, path := range []string{"/v1/runs/x/live", "/v1/runs/x/report", run + "/report?finding=x"} {
		expect(locked, path, http.StatusNotFound, bearer...)
	}
	expect(locked, run+"/live?steps=-1", http.StatusBadRequest, bearer...)
	for want, header := range map[int]http.Header{
		http.StatusSwitchingProtocols: {bearer[0]: {bearer[1]}, "Origin": {locked.URL}},
		http.StatusUnauthorized:       {"Origin": {locked.URL}},
		http.StatusForbidden:          {bearer[0]: {bearer[1]}, "Origin": {"http://elsewhere.test"}},
	} {
		if _, status := locked.watch(t, run+"/live", header); status != want {
			t.Errorf("a websocket with %v: %d, want %d", header, status, want)
		}
	}
}
