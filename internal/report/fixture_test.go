package report_test

import (
	"database/sql"
	"io"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/report"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// site is a real server, and its store as another process would open it.
type site struct {
	*httptest.Server
	client *client.Client
	db     *store.Store
	tables *sql.DB
}

func newSite(t testing.TB, token string) site {
	data, quiet := t.TempDir(), logrus.New()
	quiet.SetOutput(io.Discard)
	handler := must.Get(server.New(server.Config{Data: data, Token: token, Log: quiet}))
	s := site{Server: httptest.NewServer(handler), db: must.Get(store.OpenExisting(data))}
	s.client = client.New(s.URL, token)
	s.tables = must.Get(sql.Open("sqlite", filepath.Join(data, "qnemesis.db")+"?_pragma=busy_timeout(10000)"))
	t.Cleanup(func() {
		s.Close()
		must.Do(s.tables.Close())
		must.Do(handler.Close())
		must.Do(s.db.Close())
	})
	return s
}

func (s site) reportURL(t testing.TB, name string) string {
	path := filepath.Join(t.TempDir(), "report.html")
	must.Do(report.Save(path, s.db, name))
	return "file://" + path
}

// script acts out a test of two nodes, a second at a time. Its mark is part of every name and value.
type script struct {
	t     testing.TB
	run   *client.Run
	mark  string
	nodes []string
	now   time.Duration
	// messages counts the messages sent.
	messages nemesis.MessageID
}

func (s site) start(t testing.TB, name, mark string) *script {
	return s.startOn(t, name, mark, "n1"+mark, "n2"+mark)
}

func (s site) startOn(t testing.TB, name, mark string, nodes ...string) *script {
	undo := &nemesis.Undo{F: edn.Keyword("start"), Value: edn.Keyword("all")}
	run := must.Get(s.client.Start(t.Context(), nemesis.Setup{
		Name: name + mark, Nodes: nodes, Concurrency: 2, Strategy: nemesis.Jepsen, Seed: 1<<62 + 1,
		Faults: []nemesis.Fault{{F: edn.Keyword("kill"), Values: []edn.Value{edn.Keyword("one")}, Undo: undo}},
	}))
	return &script{t: t, run: run, mark: mark, nodes: nodes}
}

// play sends ten seconds, with n2 killed for the third to the fifth.
func (s *script) play() *script {
	for second := range 10 {
		var ops []edn.Op
		fault := func(f string, value edn.Value) {
			op := edn.Op{Type: edn.Info, Process: edn.Nemesis, F: f, Value: value, Time: s.now}
			ops = append(ops, op, op)
		}
		switch second {
		case 2:
			fault("kill", edn.Vector(edn.String(s.nodes[1])))
		case 5:
			fault("start", edn.Keyword("all"))
		case 7:
			fault("compact"+s.mark, edn.String("fully"+s.mark))
		}
		for process := range int64(2) {
			op := edn.Op{Type: edn.Invoke, Process: process, F: "read", Time: s.now + time.Millisecond}
			done := op
			done.Type = edn.OK
			ops = append(ops, op, done)
		}
		must.Do(s.run.AddOps(s.t.Context(), nemesis.Unnumbered, ops))
		s.gossip(second == 8)
		s.now += time.Second
		must.Get(s.run.Next(s.t.Context(), nemesis.Request{Time: s.now}))
	}
	return s
}

// gossip sends a second of heartbeats from n1 to n2, and perhaps one vote that makes n2 the leader.
func (s *script) gossip(withVote bool) {
	var events [2][]nemesis.Event
	for i := range 30 {
		at, kind := s.now+time.Duration(i+1)*30*time.Millisecond, "heartbeat"+s.mark
		if withVote && i == 10 {
			kind = "vote"
		}
		s.messages++
		events[0] = append(events[0], nemesis.Event{Time: at, Kind: "send." + kind, Send: s.messages})
		events[1] = append(events[1], nemesis.Event{Time: at + time.Millisecond, Kind: "recv." + kind, Recv: s.messages})
		if kind == "vote" {
			events[1] = append(events[1], nemesis.Event{Time: at + 2*time.Millisecond, Kind: "becomeLeader"})
		}
	}
	for i, node := range s.nodes {
		health := &nemesis.Health{Dropped: int64(i), Problems: []string{"lost the log" + s.mark}[:i]}
		must.Do(s.run.AddEvents(s.t.Context(), nemesis.Unnumbered, nemesis.Events{Node: node, Through: s.now + time.Second, Events: events[i], Health: health}))
	}
}

func (s *script) fail(summary string) nemesis.Document {
	return s.finish(nemesis.Verdict{
		Valid: edn.Bool(false), Summary: summary + s.mark, Evidence: "read 1 after 2" + s.mark,
		Store: "store/latest" + s.mark, Warnings: []string{"beware" + s.mark},
	})
}

func (s *script) finish(verdict nemesis.Verdict) nemesis.Document {
	return must.Get(s.run.Finish(s.t.Context(), verdict))
}
