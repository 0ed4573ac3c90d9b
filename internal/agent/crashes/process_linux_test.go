package crashes

import (
	"os/exec"
	"slices"
	"testing"

	"qnemesis/internal/agent/database"
	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/observe/observetest"
)

func deathsTo(sink observe.Sink) Hooks {
	return Hooks{
		Started: func(database.Process) {},
		Died:    func(summary string) { sink.Crash(observe.Crash{Summary: summary}) },
		Frozen:  func(int) bool { return false },
	}
}

func TestDeathsAreReportedButNotWorkers(t *testing.T) {
	program := observetest.Compile(t, "gcc", "planted.c")
	sink := &observetest.Sink{}
	watcher, err := Watch(database.Named(program), deathsTo(sink), sink)
	if err != nil {
		t.Fatal(err)
	}
	if watcher.Missing() == nil {
		t.Error("a program that never ran is not missing")
	}
	stop := observetest.Run(t, watcher.Run)
	for i, want := range []string{"planted was killed by SIGSEGV", "planted was killed by SIGABRT"} {
		db := observetest.Start(t, exec.Command(program))
		sink.AwaitEvents(t, 2*i+1)
		db.Do("w")
		db.Tell("xa"[i : i+1])
		observetest.Await(t, "the death", func() bool { return len(sink.Report().Crashes) > i })
		if got := sink.Report().Crashes[i].Summary; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	stop()
	got := sink.Report()
	if !slices.Equal(got.Kinds(), []string{"proc:start", "proc:exit", "proc:start", "proc:exit"}) || len(got.Crashes) != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestBecomingADaemonIsNotADeath(t *testing.T) {
	program := observetest.Compile(t, "gcc", "planted.c")
	db := observetest.Start(t, exec.Command(program))
	db.Do("")
	sink := &observetest.Sink{}
	watcher, err := Watch(database.Named(program), deathsTo(sink), sink)
	if err != nil {
		t.Fatal(err)
	}
	stop := observetest.Run(t, watcher.Run)
	db.Do("f")
	sink.AwaitEvents(t, 2)
	db.Tell("x")
	sink.AwaitEvents(t, 3)
	stop()
	if got := sink.Report(); !slices.Equal(got.Kinds(), []string{"proc:start", "proc:start", "proc:exit"}) || len(got.Crashes) != 1 {
		t.Errorf("got %+v", got)
	}
}
