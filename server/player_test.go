package server_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"qnemesis/edn"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

// site is a real server on a loopback port.
type site struct {
	*client.Client
	URL      string
	listener *httptest.Server
	handler  *server.Server
}

func open(t testing.TB, config server.Config) site {
	t.Helper()
	if config.Data == "" {
		config.Data = t.TempDir()
	}
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	config.Log = quiet
	s := site{handler: must.Get(server.New(config))}
	s.listener = httptest.NewServer(s.handler)
	s.URL = s.listener.URL
	s.Client = client.New(s.URL, config.Token)
	t.Cleanup(func() { s.stop(t) })
	return s
}

func (s site) stop(t testing.TB) {
	s.listener.Close()
	if err := s.handler.Close(); err != nil {
		t.Error(err)
	}
}

// openTables opens a data folder as sqlite3 would.
func openTables(t *testing.T, data string) *sql.DB {
	db := must.Get(sql.Open("sqlite", filepath.Join(data, "qnemesis.db")+"?_pragma=busy_timeout(10000)"))
	t.Cleanup(func() { must.Do(db.Close()) })
	return db
}

func setupNamed(name string) nemesis.Setup {
	one := []edn.Value{edn.Keyword("one"), edn.Keyword("majority")}
	return nemesis.Setup{
		Name: name, Nodes: []string{"n1", "n2", "n3"}, Concurrency: 3, Seed: 7, Triggers: true,
		Faults: []nemesis.Fault{
			{F: edn.Keyword("kill"), Values: one, Undo: &nemesis.Undo{F: edn.Keyword("start"), Value: edn.Keyword("all")}},
			{F: edn.Keyword("start-partition"), Values: one, Undo: &nemesis.Undo{F: edn.Keyword("stop-partition")}},
			{F: edn.Keyword("compact")},
		},
	}
}

var valid = nemesis.Verdict{Valid: edn.Bool(true)}

// chooser is a run on a server, or in a bare engine.
type chooser interface {
	AddOps(context.Context, int64, []edn.Op) error
	AddEvents(context.Context, int64, nemesis.Events) error
	Next(context.Context, nemesis.Request) (nemesis.Decision, error)
}

type bareRun struct{ run *nemesis.Run }

func (b bareRun) AddOps(_ context.Context, batch int64, ops []edn.Op) error {
	return b.run.AddOps(batch, ops)
}

func (b bareRun) AddEvents(_ context.Context, batch int64, events nemesis.Events) error {
	return b.run.AddEvents(batch, events)
}

func (b bareRun) Next(_ context.Context, request nemesis.Request) (nemesis.Decision, error) {
	return b.run.Next(request)
}

// player acts out a test in virtual time. Each request can be sent again until it succeeds.
type player struct {
	requests, sent int64
	pending        *nemesis.Op
	decisions      []string
}

const (
	turnLength      = 400 * time.Millisecond
	requestsPerTurn = 3
)

func (p *player) request(ctx context.Context, run chooser) (err error) {
	turn := p.requests / requestsPerTurn
	from := time.Duration(turn) * turnLength
	switch p.requests % requestsPerTurn {
	case 0:
		ops := p.history(from)
		if err = run.AddOps(ctx, turn, ops); err == nil {
			p.sent += int64(len(ops))
		}
	case 1:
		events := []nemesis.Event{{Time: from + time.Millisecond, Kind: fmt.Sprint("kind-", turn*turn%23), Send: nemesis.MessageID(turn + 1)}}
		err = run.AddEvents(ctx, turn, nemesis.Events{Node: "n1", Through: from + turnLength, Events: events})
	default:
		var decision nemesis.Decision
		if decision, err = run.Next(ctx, nemesis.Request{Time: from + turnLength}); err == nil {
			p.pending, p.decisions = decision.Op, append(p.decisions, string(must.Get(edn.EDN.Marshal(decision))))
		}
	}
	if err == nil {
		p.requests++
	}
	return err
}

func (p *player) history(from time.Duration) (ops []edn.Op) {
	add := func(op edn.Op) {
		op.Index, op.Time = p.sent+int64(len(ops)), from+time.Duration(len(ops)+1)*time.Millisecond
		ops = append(ops, op)
	}
	if p.pending != nil {
		op := edn.Op{Type: edn.Info, Process: edn.Nemesis, F: p.pending.F.Name(), Decision: p.pending.Decision}
		if p.pending.Value != nil {
			op.Value = *p.pending.Value
		}
		add(op)
		add(op)
	}
	for process := range int64(30) {
		add(edn.Op{Type: edn.Invoke, Process: process, F: "read"})
		add(edn.Op{Type: edn.OK, Process: process, F: "read"})
	}
	return ops
}

func (p *player) play(t testing.TB, run chooser, turns int64) {
	t.Helper()
	for range turns * requestsPerTurn {
		if err := p.request(t.Context(), run); err != nil {
			t.Error(err)
			return
		}
	}
}

// checkAgainstEngine plays the same test on an engine that is never interrupted,
// and expects the same decisions, and the same results in the store.
func (p *player) checkAgainstEngine(t *testing.T, engine *nemesis.Campaign, data, id string) {
	t.Helper()
	db := must.Get(store.OpenExisting(data))
	defer db.Close()
	run := must.Get(engine.Start(id, must.Get(db.Setup(id))))
	var twin player
	for twin.requests < p.requests {
		if err := twin.request(t.Context(), bareRun{run}); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range twin.decisions {
		if p.decisions[i] != want {
			t.Fatalf("decision %d is %s, want %s", i, p.decisions[i], want)
		}
	}
	if err := run.Finish(valid); err != nil {
		t.Fatal(err)
	}
	want := []any{run.Document(), run.Drain()}
	document := must.Get(db.Document(id))
	got := []any{document, nemesis.Records{Steps: must.Get(db.Steps(id, 0)), Windows: must.Get(db.Windows(id, 0)), Traces: must.Get(db.Traces(id))}}
	if !reflect.DeepEqual(must.Get(edn.JSON.Marshal(got)), must.Get(edn.JSON.Marshal(want))) {
		t.Errorf("the store has\n%+v\nwant\n%+v", got, want)
	}
	if document.Ops != p.sent || document.Faults == 0 {
		t.Errorf("%d ops were acknowledged; the run has %d, and %d faults", p.sent, document.Ops, document.Faults)
	}
}

func newEngine() *nemesis.Campaign { return must.Get(nemesis.NewCampaign(nemesis.Adaptive)) }
