package symbols

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

func find(t *testing.T, path string, query Query, patterns ...string) (names string, misses []string) {
	t.Helper()
	var err error
	if query.Patterns, err = Compile(patterns); err != nil {
		t.Fatal(err)
	}
	found, err := Find(path, query)
	if err != nil {
		t.Fatal(err)
	}
	var list []string
	for _, site := range found.Sites {
		list = append(list, site.Name)
	}
	return strings.Join(list, " "), found.Misses
}

func TestStrippedEtcd(t *testing.T) {
	got, misses := find(t, testneed.Program(t, "etcd", "etcd-server"), Query{}, "raft.(*raft).become*r", "/Snapshotter..SaveSnap$/", "nothing")
	want := "raft.(*raft).becomeFollower raft.(*raft).becomeLeader snap.(*Snapshotter).SaveSnap"
	if got != want || !slices.Equal(misses, []string{"no function matches nothing"}) {
		t.Errorf("got %q, missed %q", got, misses)
	}
}

func TestTheChoiceInEtcdIsItsOwnCode(t *testing.T) {
	etcd := testneed.Program(t, "etcd", "etcd-server")
	got, _ := find(t, etcd, Query{Auto: true})
	names := strings.Fields(got)
	for _, want := range []string{"raft.(*raft).becomeLeader", "snap.(*Snapshotter).save", "etcdserver.(*EtcdServer).applyConfChange", "wal.(*WAL).cut"} {
		if !slices.Contains(names, want) {
			t.Errorf("no %s among %d", want, len(names))
		}
	}
	if again, _ := find(t, etcd, Query{Auto: true}); again != got || len(names) > maxChosen || strings.Contains(got, "runtime.mallocgc") || strings.Contains(got, "pb.") {
		t.Errorf("chose %d, of which some are not its own, or others the second time", len(names))
	}
}

func TestNamesAreAppraisedInAnyLanguage(t *testing.T) {
	for name, want := range map[string]bool{
		"mongo::repl::Coordinator::stepDown": true, "server.(*raft).truncateWAL": true, "__wt_txn_checkpoint": true, "snap.(*Snapshotter).save": true,
		"raft::Snapshot::Snapshot": false, "raft::Log::get_snapshot": false, "sql.executeSelect": false, "snap.(*Snapshotter).names": false,
		"raft.(*raft).becomeLeader.func1": false, "": false,
	} {
		if c, ok := appraise(name); (ok && c.topic != noTopic) != want || want && !mayHaveTopic(name) {
			t.Errorf("%q: got %+v", name, c)
		}
	}
}

func TestAStrippedProgramsFunctionsAreFoundAndNamedByTheirMessages(t *testing.T) {
	program := observetest.Compile(t, "gcc", "planted.c")
	named := must.Get(Find(program, Query{Auto: true})).Sites
	must.Do(exec.Command(testneed.Program(t, "strip", "binutils"), program).Run())
	stripped := must.Get(Find(program, Query{Auto: true})).Sites
	for _, site := range named {
		i := slices.IndexFunc(stripped, func(s Site) bool { return s.Offset == site.Offset })
		if i < 0 {
			t.Fatalf("%s is not among %v", site.Name, stripped)
		}
		if logs := site.Name == "main"; stripped[i].Deed != logs || logs != strings.HasSuffix(stripped[i].Name, " (took snapshot %d)") {
			t.Errorf("%s became %+v", site.Name, stripped[i])
		}
	}
	if len(named) < 4 {
		t.Errorf("only %v were chosen", named)
	}
}

func TestOwnLibraries(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/l/libraft.so.2", "/b/db"}: true, {"/l/libdqlite.so.0", "/b/dqlite-node"}: true, {"/m/redisraft.so", "/b/redis-server"}: true,
		{"/l/libc.so.6", "/b/db"}: false, {"/l/libjava.so", "/b/java"}: false, {"/b/raftd", "/b/raftd"}: false,
	} {
		if IsOwnLibrary(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestCxxLibrary(t *testing.T) {
	library := observetest.Compile(t, "g++", "planted.cc", "-shared", "-fPIC", "-s")
	if got, _ := find(t, library, Query{}, "raft::*"); got != "raft::Node::append raft::Node::append raft::Node::step raft::Node::step" {
		t.Errorf("got %q", got)
	}
	if _, misses := find(t, library, Query{Annotations: true}); len(misses) != 1 || !strings.Contains(misses[0], "-g") {
		t.Errorf("without debug info: %q", misses)
	}
}

func TestMovedSources(t *testing.T) {
	sources := testneed.Repo("internal", "agent")
	library := observetest.Compile(t, "g++", "planted.cc", "-shared", "-fPIC", "-g", "-ffile-prefix-map="+sources+"=/elsewhere")
	if got, misses := find(t, library, Query{Annotations: true}); got != "" || len(misses) != 1 {
		t.Errorf("without the sources: got %q, missed %q", got, misses)
	}
	if got, misses := find(t, library, Query{Annotations: true, Sources: sources}); got != "raft::Node::step" {
		t.Errorf("got %q, missed %q", got, misses)
	}
}

func TestShortGoNames(t *testing.T) {
	for name, want := range map[string]string{
		"go.etcd.io/raft/v3.(*raft).Step": "raft.(*raft).Step",
		"go.etcd.io/raft/v3/tracker.New":  "tracker.New",
		"a/b.Map[c/d.T]":                  "b.Map[c/d.T]",
		"main.main":                       "main.main",
	} {
		if got := shortGoName(name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestAnnotationsPointAtCode(t *testing.T) {
	got := annotations([]byte("// INSTRUMENT_FUNC\n\n#[inline]\n/* why */\nfn f() {\n  *p = 1; // INSTRUMENT_BB\n}\n// INSTRUMENT_BB"))
	if want := []annotation{{true, 1, 5}, {false, 6, 6}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzFind(f *testing.F) {
	library, err := os.ReadFile(observetest.Compile(f, "g++", "planted.cc", "-shared", "-fPIC", "-g", "-nostdlib", "-Wl,-z,noseparate-code"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(library)
	f.Add([]byte("#!/bin/sh"))
	everything, _ := Compile([]string{"*"})
	path := filepath.Join(f.TempDir(), "binary")
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		found, err := Find(path, Query{Patterns: everything, Auto: true, Annotations: true, Sources: testneed.Repo("internal", "agent")})
		if err == nil && len(found.Sites)+len(found.Misses) == 0 {
			t.Fatal("found nothing, and didn't say why")
		}
	})
}
