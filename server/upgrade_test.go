package server_test

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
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
			if s := must.Get(db.CampaignSummaries(runs[0].Campaign)); len(s) != 2 || len(s[0].Findings) != 1 || s[0].Faults == 0 || s[1].Verdict != "running" {
				t.Errorf("the summaries are %+v", s)
			}
			stored := must.Get(db.Document(runs[1].ID))
			checkCarriesOn(t, data, stored, &player{requests: (checkpointedTurns + journalledTurns) * requestsPerTurn, sent: stored.Ops})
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

func checkCarriesOn(t *testing.T, data string, stored nemesis.Document, test *player) {
	db := must.Get(store.OpenExisting(data))
	defer db.Close()
	earlier := must.Get(db.Steps(stored.Run, 0))
	s := open(t, server.Config{Data: data})
	run := s.Run(stored.Run)
	loaded := must.Get(run.Document(t.Context()))
	// The step in progress may have been closed.
	if closed := loaded.Steps - stored.Steps; closed == 0 || closed == 1 {
		loaded.Steps = stored.Steps
	}
	// The first two stores are from before adaptive was redesigned.
	loaded.Warnings = slices.DeleteFunc(loaded.Warnings, func(w string) bool {
		return strings.Contains(w, "learns it afresh") || strings.Contains(w, "strategy has changed")
	})
	if !reflect.DeepEqual(loaded, stored) {
		t.Errorf("the open run was\n%+v, and is\n%+v", stored, loaded)
	}
	test.play(t, run, 100)
	resumed := must.Get(run.Finish(t.Context(), valid))
	if resumed.Ops != test.sent || resumed.Faults <= stored.Faults || resumed.Verdict != "pass" {
		t.Errorf("the open run went from %+v to %+v", stored, resumed)
	}
	checkSteps(t, earlier, must.Get(db.Steps(run.ID, 0)), resumed)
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

// checkSteps wants the earlier steps untouched, and one step for each op, each with a decision of its own.
func checkSteps(t *testing.T, earlier, steps []nemesis.Step, run nemesis.Document) {
	if len(steps) != run.Steps || !reflect.DeepEqual(steps[:len(earlier)], earlier) {
		t.Errorf("%d steps are stored, of %d, or the first %d have changed", len(steps), run.Steps, len(earlier))
	}
	decisions := map[int64]bool{}
	for _, step := range steps {
		if step.F != "" {
			decisions[step.Decision] = true
		}
	}
	if 2*int64(len(decisions)) != run.NemesisOps {
		t.Errorf("the steps have %d decisions, and the history %d entries of the nemesis", len(decisions), run.NemesisOps)
	}
}

func TestADamagedCheckpointIsNamed(t *testing.T) {
	for _, damage := range []string{"UPDATE checkpoint_parts SET bytes = unhex(substr(hex(bytes), 1, 4000) || 'A5' || substr(hex(bytes), 4003))", "DELETE FROM checkpoint_parts"} {
		config := server.Config{Data: t.TempDir()}
		s := open(t, config)
		run := must.Get(s.Start(t.Context(), setupNamed("register")))
		new(player).play(t, run, 50)
		must.Get(run.Finish(t.Context(), valid))
		must.Get(openTables(t, config.Data).Exec(damage))
		if _, err := s.Start(t.Context(), setupNamed("register")); err == nil || !regexp.MustCompile(`register.*checkpoint.*damaged`).MatchString(err.Error()) {
			t.Errorf("%s: got %v", damage, err)
		}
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

// A journal with other answers in it stands for a strategy that has changed.
func TestAJournalThatAnotherVersionAnsweredIsReadAsHistory(t *testing.T) {
	for name, checkpointed := range map[string]int64{"no checkpoint": 0, "after a checkpoint": 40} {
		t.Run(name, func(t *testing.T) {
			config := server.Config{Data: t.TempDir(), CheckpointEvery: time.Hour}
			s, test := open(t, config), new(player)
			id := must.Get(s.Start(t.Context(), setupNamed("register"))).ID
			if test.play(t, s.Run(id), checkpointed); checkpointed > 0 {
				s.stop(t)
				s = open(t, config)
			}
			test.play(t, s.Run(id), 61)
			before, copied := must.Get(s.Run(id).Document(t.Context())), crashed(t, config.Data)
			must.Get(openTables(t, copied).Exec("UPDATE journal SET answer = answer + 1 WHERE seq % 10 = 0 AND answer > 0"))
			checkCarriesOn(t, copied, before, test)
		})
	}
}
