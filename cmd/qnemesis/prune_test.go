package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"qnemesis/edn"
	"qnemesis/internal/must"
	"qnemesis/internal/store"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

// storeToPrune has runs of half a megabyte each, named for what sets them apart.
func storeToPrune(t *testing.T) string {
	data := t.TempDir()
	db := must.Get(store.Open(data))
	defer db.Close()
	for _, id := range []string{"old", "found", "damaged", "elsewhere", "open", "new"} {
		setup := nemesis.Setup{Name: "a", Nodes: []string{"n1"}, Strategy: nemesis.Jepsen}
		update := store.Update{Run: id, At: time.Now().Add(-48 * time.Hour), Setup: &setup, Finished: id != "open"}
		switch id {
		case "elsewhere":
			setup.Name = "b"
		case "new":
			update.At = time.Now()
		}
		run := must.Get(must.Get(nemesis.NewCampaign(setup.Strategy)).Start(id, setup))
		must.Do(run.Finish(nemesis.Verdict{Valid: edn.Bool(id != "found")}))
		if update.Document = new(run.Document()); id == "damaged" {
			update.Document.Run = "another"
		}
		update.Records.Steps = []nemesis.Step{{Why: strings.Repeat("x", 500_000)}}
		must.Do(db.Save(update))
	}
	return data
}

func storedBytes(data string) int64 {
	return must.Get(os.Stat(filepath.Join(data, "qnemesis.db"))).Size()
}

func TestPrune(t *testing.T) {
	for args, left := range map[string]string{
		"":                    "found damaged open",
		"--dry-run":           "old found damaged elsewhere open new",
		"--findings":          "open",
		"--older-than 24h":    "found damaged open new",
		"--keep 1 --findings": "elsewhere open new",
		"b/jepsen":            "old found damaged open new",
	} {
		data := storeToPrune(t)
		must.Get(executeRoot(t, append([]string{"prune", "--data", data}, strings.Fields(args)...)...))
		db, want := must.Get(store.OpenExisting(data)), strings.Fields(left)
		if runs := must.Get(db.Runs()); !slices.EqualFunc(runs, want, func(run store.Run, id string) bool { return run.ID == id }) {
			t.Errorf("prune %s left %+v, want %v", args, runs, want)
		}
		if size := storedBytes(data); size > int64(len(want))*500_000+200_000 {
			t.Errorf("prune %s left %d bytes for %d runs", args, size, len(want))
		}
		must.Do(db.Close())
	}
}

func TestPruneSaysWhatStaysAndRefusesBadInput(t *testing.T) {
	data := storeToPrune(t)
	for args, want := range map[string]string{
		"--dry-run": "would be removed: 3\nkept 1 still open\nkept 1 with findings", "--dry-run --json": `"removed":["old","elsewhere","new"]`,
		"--keep -1": "negative", "--older-than -1h": "negative", "--older-than 3": "missing unit", "c": `no run of a campaign "c"`, "": "name is empty",
		"--data " + t.TempDir(): "no store in",
	} {
		if out, err := executeRoot(t, append([]string{"prune", "--data", data}, strings.Split(args, " ")...)...); !strings.Contains(fmt.Sprint(out, err), want) {
			t.Errorf("prune %s: got %q (%v), want %q", args, out, err, want)
		}
	}
}

func TestPruneRewritesTheFirstReleasesStoreWhenNoServerHasIt(t *testing.T) {
	data := t.TempDir()
	must.Do(os.CopyFS(data, os.DirFS(testneed.Repo("server", "testdata", "stores", "v1"))))
	prune := func() (pruned store.Pruned) {
		must.Do(json.Unmarshal([]byte(must.Get(executeRoot(t, "prune", "--data", data, "--findings", "--json"))), &pruned))
		return pruned
	}
	before, server := storedBytes(data), must.Get(store.OpenExisting(data))
	must.Do(server.Claim())
	if pruned := prune(); len(pruned.Removed) != 1 || !strings.Contains(pruned.Warning, "stop the server") {
		t.Errorf("beside a server: %+v", pruned)
	}
	must.Do(server.Close())
	if pruned := prune(); pruned.Warning != "" || pruned.BytesAfter != storedBytes(data) || storedBytes(data) > before*3/4 {
		t.Errorf("alone: %+v, and the file went from %d bytes to %d", pruned, before, storedBytes(data))
	}
}
