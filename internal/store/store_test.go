package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/nemesis"
)

func open(t *testing.T, dir string) *Store {
	s := must.Get(Open(dir))
	t.Cleanup(func() { s.Close() })
	return s
}

func TestRefusesANewerStoreByName(t *testing.T) {
	dir := t.TempDir()
	_, err := open(t, dir).writing.Exec("PRAGMA user_version = 99")
	must.Do(err)
	_, err = Open(dir)
	for _, want := range []string{filepath.Join(dir, databaseFile), "newer", "version 99"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v doesn't mention %s", err, want)
		}
	}
}

func TestReadersMakeNoStore(t *testing.T) {
	if _, err := OpenExisting(t.TempDir()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestRivalsMakeOneStore(t *testing.T) {
	dir := t.TempDir()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			s, err := Open(dir)
			if err == nil {
				err = errors.Join(s.Save(Update{Run: NewRunID(), Setup: &nemesis.Setup{Name: "a"}}), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if runs, err := open(t, dir).Runs(); err != nil || len(runs) != 8 || runs[0].Served {
		t.Errorf("got %+v, %v", runs, err)
	}
}

func TestBackfillNeedsNoLogAfterwards(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	s := open(t, dir)
	must.Do(s.Save(Update{Run: "r", Setup: &nemesis.Setup{Name: "a"}}))
	must.Do(s.Backfill())
	database, err := os.ReadFile(filepath.Join(dir, databaseFile))
	must.Do(errors.Join(err, os.WriteFile(filepath.Join(copied, databaseFile), database, 0o600)))
	_, err = open(t, copied).Setup("r")
	must.Do(err)
}

func TestSavesAllOrNothing(t *testing.T) {
	s := open(t, t.TempDir())
	if err := s.Save(Update{Run: "r", Document: &nemesis.Document{}}); !errors.Is(err, ErrNoRun) {
		t.Errorf("without a setup: %v", err)
	}
	unprintable := edn.Value{Kind: edn.KindInt, Text: "}"}
	if s.Save(Update{Run: "r", Setup: &nemesis.Setup{}, Document: &nemesis.Document{Valid: unprintable}}) == nil {
		t.Error("an unprintable document was saved")
	}
	if _, err := s.Setup("r"); !errors.Is(err, ErrNoRun) {
		t.Errorf("half of an update was saved: %v", err)
	}
}

func TestPruning(t *testing.T) {
	s := open(t, t.TempDir())
	began := time.Now()
	journal := func(run string, second int64) {
		at := began.Add(time.Duration(second) * time.Second)
		must.Do(s.Save(Update{Run: run, At: at, Input: &Input{Kind: Ops, Batch: second}, Found: second == 100}))
	}
	expect := func(run string, wantLeft, wantReplayed []int64) {
		t.Helper()
		var left, replayed []int64
		must.Do(s.eachInput(func(_ string, in Input) error { left = append(left, in.Batch); return nil },
			"(SELECT * FROM kept UNION ALL SELECT * FROM journal) WHERE run = ?", run))
		must.Do(s.Replay(Campaign{run, nemesis.Adaptive}, func(_ string, in Input) error { replayed = append(replayed, in.Batch); return nil }))
		if !slices.Equal(left, wantLeft) || !slices.Equal(replayed, wantReplayed) {
			t.Errorf("%s has %v and replays %v, want %v and %v", run, left, replayed, wantLeft, wantReplayed)
		}
	}
	for _, run := range []string{"a", "b"} {
		must.Do(s.Save(Update{Run: run, Setup: &nemesis.Setup{Name: run}}))
	}
	journal("b", 0)
	for _, second := range []int64{10, 80, 100, 120, 150, 190} {
		journal("a", second)
	}
	must.Do(s.SaveCheckpoint(Campaign{"a", nemesis.Adaptive}, writing([]byte("state"))))
	must.Do(s.TrimJournal(began.Add(200*time.Second), func() bool { return true }))
	expect("a", []int64{80, 100, 120, 190}, nil)
	expect("b", []int64{0}, []int64{0})

	// What follows a prune of the newest inputs must still count as after the checkpoint.
	must.Do(s.TrimJournal(began.Add(time.Hour), func() bool { return true }))
	journal("a", 300)
	must.Do(s.TrimJournal(began.Add(time.Hour), func() bool { return true }))
	expect("a", []int64{80, 100, 120, 300}, []int64{300})
}
