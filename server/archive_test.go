package server_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

func (s site) finishedRun(t *testing.T, turns int64) nemesis.Document {
	run := must.Get(s.Start(t.Context(), setupNamed("register")))
	new(player).play(t, run, turns)
	return must.Get(run.Finish(t.Context(), valid))
}

func (s site) expect(t *testing.T, request string, status int, text string) {
	t.Helper()
	if got, reply := s.ask(request, ""); got != status || !strings.Contains(reply, text) {
		t.Errorf("%s: got %d %.300s, want %d %s", request, got, reply, status, text)
	}
}

// crashed returns a copy of a data folder as kill -9 would leave it.
func crashed(t *testing.T, data string) string {
	copied := t.TempDir()
	must.Get(openTables(t, data).Exec("VACUUM INTO ?", filepath.Join(copied, "qnemesis.db")))
	must.Get(openTables(t, copied).Exec("PRAGMA journal_mode = WAL"))
	return copied
}

func TestPagesOfRuns(t *testing.T) {
	s := open(t, server.Config{})
	var ids []string
	for range 5 {
		ids = append(ids, s.finishedRun(t, 0).Run)
	}
	s.expect(t, "DELETE /v1/runs/"+ids[2], http.StatusOK, ids[2])
	for query, want := range map[string][]string{
		"": {ids[0], ids[1], ids[3], ids[4]}, "limit=2": ids[:2], "limit=1&after=": ids[:1], "limit=1&after=" + ids[1]: ids[3:4],
		"limit=9&after=" + ids[1]: ids[3:], "after=" + ids[3]: ids[4:], "after=" + ids[4]: nil,
	} {
		_, reply := s.ask("GET /v1/runs?"+query, "")
		var page []nemesis.Document
		must.Do(edn.EDN.Unmarshal([]byte(reply), &page))
		if !slices.EqualFunc(page, want, func(d nemesis.Document, id string) bool { return d.Run == id }) {
			t.Errorf("%s: got %+v, want %v", query, page, want)
		}
	}
	s.expect(t, "GET /v1/runs?after="+ids[2], http.StatusNotFound, "still stored")
	for _, query := range []string{"runs?limit=0", "runs?limit=-1", "runs?limit=x", "overview?limit=0", "overview?before=x"} {
		s.expect(t, "GET /v1/"+query, http.StatusBadRequest, strings.Split(query, "?")[1])
	}
}

func TestDeletingARunKeepsWhatWasLearned(t *testing.T) {
	config := server.Config{Data: t.TempDir(), CheckpointEvery: time.Hour}
	s := open(t, config)
	// While another run is open, a finish takes no checkpoint.
	other := must.Get(s.Start(t.Context(), setupNamed("register"))).ID
	first := s.finishedRun(t, 100)
	s.expect(t, "DELETE /v1/runs/"+other, http.StatusConflict, "only a finished run")
	s.expect(t, "DELETE /v1/runs/"+first.Run, http.StatusOK, `{:deleted "`+first.Run)
	for _, request := range []string{"DELETE %s", "GET %s", "GET %s/report", "POST %s/ops"} {
		s.expect(t, fmt.Sprintf(request, "/v1/runs/"+first.Run), http.StatusNotFound, "no such run")
	}
	data := crashed(t, config.Data)
	var orphans int
	if must.Do(openTables(t, data).QueryRow("SELECT count(*) FROM pragma_foreign_key_check").Scan(&orphans)); orphans > 0 {
		t.Errorf("%d of its rows are left", orphans)
	}
	if next := open(t, server.Config{Data: data}).finishedRun(t, 100); next.NewStates >= next.States {
		t.Errorf("the next run knew none of its %d states", next.States)
	}
}

func TestTheFirstReleasesStoreShrinks(t *testing.T) {
	data := t.TempDir()
	must.Do(os.CopyFS(data, os.DirFS(filepath.Join(keptStores, "v1"))))
	s := open(t, server.Config{Data: data})
	size := func() int64 {
		return must.Get(os.Stat(filepath.Join(data, "qnemesis.db"))).Size() + must.Get(os.Stat(filepath.Join(data, "qnemesis.db-wal"))).Size()
	}
	before := must.Get(os.Stat(filepath.Join(data, "qnemesis.db"))).Size()
	s.expect(t, "DELETE /v1/runs/"+must.Get(s.Runs(t.Context()))[0].Run, http.StatusOK, "deleted")
	// The server's own upkeep may be writing, or in the way.
	s.stop(t)
	db := must.Get(store.OpenExisting(data))
	defer db.Close()
	if after := size(); after > before*3/4 {
		t.Errorf("the store went from %d bytes to %d", before, after)
	}
}

func TestABigCampaignIsNotSavedForEachRun(t *testing.T) {
	config := server.Config{Data: t.TempDir(), CheckpointEvery: time.Millisecond}
	s := open(t, config)
	big := must.Get(s.Start(t.Context(), setupNamed("register")))
	batch := nemesis.Events{Node: "n1"}
	for i := range 550 {
		batch.Events = append(batch.Events, nemesis.Event{Kind: fmt.Sprint(i, strings.Repeat("long", 250))})
	}
	must.Do(big.AddEvents(t.Context(), 0, batch))
	must.Get(big.Finish(t.Context(), valid))
	s.stop(t)
	s = open(t, config)
	through := func(data string) (seq int) {
		must.Do(openTables(t, data).QueryRow("SELECT through FROM checkpoints").Scan(&seq))
		return seq
	}
	before := through(config.Data)
	s.finishedRun(t, 4)
	s.finishedRun(t, 4)
	if after := through(config.Data); after != before {
		t.Errorf("the checkpoint moved from %d to %d", before, after)
	}

	data := crashed(t, config.Data)
	db := must.Get(store.OpenExisting(data))
	defer db.Close()
	if pruned := must.Get(db.Prune(t.Context(), store.Pruning{Findings: true})); len(pruned.Removed) != 1 || pruned.Journalled != 2 {
		t.Errorf("before a restart, pruning gave %+v", pruned)
	}
	restarted := open(t, server.Config{Data: data})
	if pruned := must.Get(db.Prune(t.Context(), store.Pruning{Findings: true})); len(pruned.Removed) != 2 {
		t.Errorf("after a restart, pruning gave %+v", pruned)
	}
	if got, want := restarted.finishedRun(t, 8), s.finishedRun(t, 8); got.NewStates != want.NewStates || got.Faults != want.Faults || got.Steps != want.Steps {
		t.Errorf("the next run is\n%+v, and without the crash and the pruning\n%+v", got, want)
	}
}

// Their inputs share transactions, in which each must still get its own reply.
func TestRunsThatShareACampaignOutliveACrash(t *testing.T) {
	config := server.Config{Data: t.TempDir(), CheckpointEvery: 20 * time.Millisecond}
	s := open(t, config)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			run, test := must.Get(s.Start(t.Context(), setupNamed("register"))), new(player)
			for range 10 + i {
				test.play(t, run, 2)
				s.expect(t, "POST /v1/runs/"+run.ID+"/finish", http.StatusBadRequest, "")
			}
			if ops := must.Get(run.Document(t.Context())).Ops; ops != test.sent {
				t.Errorf("a run has %d ops, of %d", ops, test.sent)
			}
			if i%2 == 0 {
				must.Get(run.Finish(t.Context(), valid))
			}
		})
	}
	group.Wait()
	_, want := s.ask("GET /v1/runs", "")
	if _, got := open(t, server.Config{Data: crashed(t, config.Data)}).ask("GET /v1/runs", ""); got != want {
		t.Errorf("after a crash the runs are\n%s\nand before it\n%s", got, want)
	}
}
