package server_test

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
	"qnemesis/server"
)

var keepStore = flag.String("keep-store", "", "write this version's store into testdata/stores/NAME")

const (
	keptStores = "testdata/stores"
	// The kept stores have a failed run, and then an open one that goes on after the checkpoint.
	failedTurns, checkpointedTurns, journalledTurns = 300, 40, 10
)

// Each released format's store stays in testdata for good.
func TestKeptStoresOpenWholeAndCarryOn(t *testing.T) {
	if *keepStore != "" {
		writeStore(t, filepath.Join(keptStores, *keepStore))
	}
	for _, entry := range must.Get(os.ReadDir(keptStores)) {
		t.Run(entry.Name(), func(t *testing.T) {
			data := filepath.Join(t.TempDir(), "odd ?#% name")
			must.Do(os.CopyFS(data, os.DirFS(filepath.Join(keptStores, entry.Name()))))
			db := must.Get(store.OpenExisting(data))
			defer db.Close()
			runs := must.Get(db.Runs())
			checkFailedRun(t, db, runs[0].ID)
			stored := must.Get(db.Document(runs[1].ID))
			checkCarriesOn(t, open(t, server.Config{Data: data}), stored)
		})
	}
}

func checkFailedRun(t *testing.T, db *store.Store, id string) {
	document, steps := must.Get(db.Document(id)), must.Get(db.Steps(id, 0))
	if document.Verdict != "fail" || len(document.Findings) != 1 || document.Events != failedTurns || len(steps) < document.Steps || document.Faults == 0 {
		t.Errorf("the failed run has %d steps, and is %+v", len(steps), document)
	}
	setup, windows, traces := must.Get(db.Setup(id)), must.Get(db.Windows(id, 0)), must.Get(db.Traces(id))
	if len(setup.Faults) != 3 || len(windows) < document.States || len(traces) == 0 {
		t.Errorf("the failed run has %d windows, %d traces and the setup %+v", len(windows), len(traces), setup)
	}
}

func checkCarriesOn(t *testing.T, s site, stored nemesis.Document) {
	run := s.Run(stored.Run)
	test := player{requests: (checkpointedTurns + journalledTurns) * requestsPerTurn, sent: stored.Ops}
	test.play(t, run, 100)
	if resumed := must.Get(run.Finish(t.Context(), valid)); resumed.Ops != test.sent || resumed.Faults <= stored.Faults || resumed.Verdict != "pass" {
		t.Errorf("the open run went from %+v to %+v", stored, resumed)
	}
	if status, page := s.ask("GET /v1/runs/"+run.ID+"/report", ""); status != http.StatusOK {
		t.Errorf("its report: %d %.200s", status, page)
	}
	// In a new campaign, every state would be new.
	run = must.Get(s.Start(t.Context(), setupNamed("register")))
	new(player).play(t, run, 100)
	if next := must.Get(run.Finish(t.Context(), valid)); next.NewStates >= next.States {
		t.Errorf("the next run knew none of its %d states", next.States)
	}
}

func writeStore(t *testing.T, folder string) {
	config := server.Config{Data: t.TempDir(), CheckpointEvery: time.Hour}
	s := open(t, config)
	run := must.Get(s.Start(t.Context(), setupNamed("register")))
	new(player).play(t, run, failedTurns)
	must.Get(run.Finish(t.Context(), nemesis.Verdict{Valid: edn.Bool(false), Summary: "stale read"}))
	var test player
	run = must.Get(s.Start(t.Context(), setupNamed("register")))
	test.play(t, run, checkpointedTurns)
	s.stop(t)
	s = open(t, config)
	test.play(t, s.Run(run.ID), journalledTurns)
	// A page brings the stored document up to date.
	s.ask("GET /v1/runs/"+run.ID+"/live", "")

	must.Do(os.RemoveAll(folder))
	must.Do(os.MkdirAll(folder, 0o755))
	db := openTables(t, config.Data)
	// Most raw input goes, to keep it small. The last run is dated far ahead, so that it never expires.
	must.Get(db.Exec(`DELETE FROM journal WHERE seq <= (SELECT through FROM checkpoints);
		UPDATE runs SET updated = unixepoch('2200-01-01') * 1000 WHERE NOT finished`))
	must.Get(db.Exec("VACUUM INTO ?", filepath.Join(folder, "qnemesis.db")))
	kept := openTables(t, folder)
	must.Get(kept.Exec("PRAGMA journal_mode = WAL"))
	must.Do(kept.Close())
}
