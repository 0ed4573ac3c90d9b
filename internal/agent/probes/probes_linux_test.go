package probes

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/agent/symbols"
	"qnemesis/internal/must"
	"qnemesis/internal/protocol"
	"qnemesis/internal/testneed"
)

var watchdogArgs = []string{"probes.test", "watchdog"}

func TestMain(m *testing.M) {
	if !slices.Equal(os.Args, watchdogArgs) {
		m.Run()
	} else if err := Watchdog(); err != nil {
		panic(err)
	}
}

type probing struct {
	*Probes
	sink *observetest.Sink
	stop func()
	// folds may be read once it has stopped.
	folds *[]protocol.Fold
}

// probe probes the functions that match patterns, or with none the annotations.
func probe(t *testing.T, path string, patterns ...string) probing {
	t.Helper()
	return probeFor(t, path, symbols.Query{Patterns: must.Get(symbols.Compile(patterns)), Annotations: patterns == nil})
}

func probeFor(t *testing.T, path string, query symbols.Query, known ...protocol.Fold) probing {
	t.Helper()
	testneed.Root(t)
	sink := &observetest.Sink{}
	var folds []protocol.Fold
	p, err := Open(Config{
		Known: known, Folded: func(more []protocol.Fold) { folds = append(folds, more...) },
		Binaries: []string{path}, Query: query, Probed: func(string, int) {},
		MaxRate: DefaultMaxRate, Watchdog: watchdogArgs,
	}, sink)
	if err != nil {
		testneed.Missing(t, "needs eBPF: %v", err)
	}
	err = p.WatchFunctions()
	stop := observetest.Run(t, p.Run)
	if errors.Is(err, ebpf.ErrNotSupported) {
		t.Skip(err)
	} else if err != nil {
		t.Fatalf("%+v", err)
	}
	return probing{p, sink, stop, &folds}
}

func (p probing) freezeAt(kind string) bool { return p.Arm(observe.Trap{Kind: kind, Freeze: true}) }

func (p probing) expect(t *testing.T, want ...string) {
	t.Helper()
	p.stop()
	if got := p.sink.Report(); !slices.Equal(got.Kinds(), want) || got.Problems != nil {
		t.Errorf("got %d events, %.5000s, want %.5000s; problems %q", len(got.Events), fmt.Sprint(got.Kinds()), fmt.Sprint(want), got.Problems)
	}
}

func TestAnnotatedPrograms(t *testing.T) {
	c := []string{"fn:become_leader", "fn:planted.c:35", "fn:step_down", "fn:become_leader"}
	rust := []string{"fn:planted::Node::become_leader", "fn:planted.rs:24", "fn:planted::Node::become_leader"}
	for build, want := range map[string][]string{
		"gcc planted.c -g": c, "gcc planted.c -g -O2": c, "rustc planted.rs -g": rust, "rustc planted.rs -g -O": rust,
	} {
		t.Run(build, func(t *testing.T) {
			args := strings.Fields(build)
			program := observetest.Compile(t, args[0], args[1], args[2:]...)
			p := probe(t, program)
			observetest.Start(t, exec.Command(program)).Do("ls")
			observetest.Start(t, exec.Command(program)).Do("dl") // a restart
			p.expect(t, want...)
		})
	}
}

func TestSharedLibrary(t *testing.T) {
	library := observetest.Compile(t, "gcc", "planted.c", "-shared", "-fPIC", "-O2", "-Dmain=serve")
	soname := filepath.Join(t.TempDir(), "libplanted.so.1")
	if err := os.Symlink(library, soname); err != nil {
		t.Fatal(err)
	}
	caller := observetest.Compile(t, "gcc", "caller.c")
	earlier := observetest.Start(t, exec.Command(caller, soname))
	earlier.Do("l")
	p := probe(t, soname, "become_leader")
	earlier.Do("l")
	observetest.Start(t, exec.Command(caller, soname)).Do("ll")
	p.expect(t, slices.Repeat([]string{"fn:become_leader"}, 3)...)
}

func TestStrippedGoCountsEachCallOnce(t *testing.T) {
	testneed.Program(t, "gcc", "gcc")
	for _, flags := range [][]string{{"-ldflags=-s -w"}, {"-ldflags=-s -w -linkmode=external"}} {
		program := filepath.Join(t.TempDir(), "recurse")
		build := exec.Command("go", slices.Concat([]string{"build", "-o", program}, flags, []string{"../testdata/recurse"})...)
		build.Env = append(os.Environ(), "CGO_ENABLED=1")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		p := probe(t, program, "main.desc*")
		if err := exec.Command(program).Run(); err != nil {
			t.Fatal(err)
		}
		p.expect(t, slices.Repeat([]string{"fn:main.descend"}, 300)...)
	}
}

func TestOtherNodesAreNotCounted(t *testing.T) {
	program := observetest.Compile(t, "gcc", "planted.c")
	p := probe(t, program, "become_leader", "step_down")
	p.freezeAt("fn:become_leader")
	elsewhere := exec.Command(program)
	elsewhere.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	observetest.Start(t, elsewhere).Do("ll")
	observetest.Start(t, exec.Command(program)).Do("d")
	p.expect(t, "fn:step_down")
}

func TestBinaryInstalledLaterAndReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	p := probe(t, path, "become_leader")
	if p.Missing() == nil {
		t.Error("the binary is not missing")
	}
	for _, optimisation := range []string{"-O0", "-O2"} {
		if err := os.Rename(observetest.Compile(t, "gcc", "planted.c", optimisation), path); err != nil {
			t.Fatal(err)
		}
		db, before := observetest.Start(t, exec.Command(path)), len(p.sink.Report().Events)
		observetest.Await(t, "the new file to be probed", func() bool { db.Do("l"); return len(p.sink.Report().Events) > before+3 })
	}
}

func TestHotProbeIsTurnedOff(t *testing.T) {
	program := observetest.Compile(t, "gcc", "planted.c")
	p := probe(t, program, "tick", "become_leader")
	db := observetest.Start(t, exec.Command(program))
	observetest.Await(t, "the probe to be removed", func() bool {
		db.Do("t")
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.attachments) == 1
	})
	db.Do("l")
	p.stop()
	got := p.sink.Report()
	if len(got.Problems) != 1 || !strings.Contains(got.Problems[0], "turned off fn:tick") || !slices.Contains(got.Kinds(), "fn:become_leader") {
		t.Errorf("%d events, problems %q", len(got.Events), got.Problems)
	}
}

// isTrapped says whether a function of a process starts with a breakpoint.
func isTrapped(pid int, program, function string) bool {
	site := must.Get(symbols.Find(program, symbols.Query{Patterns: must.Get(symbols.Compile([]string{function}))})).Sites[0]
	start, _, _ := strings.Cut(string(must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)))), "-")
	memory := must.Get(os.Open(fmt.Sprintf("/proc/%d/mem", pid)))
	defer memory.Close()
	code := make([]byte, 1)
	must.Get(memory.ReadAt(code, must.Get(strconv.ParseInt(start, 16, 64))+int64(site.Offset)))
	return code[0] != must.Get(os.ReadFile(program))[site.Offset]
}

func TestChosenFunctionsAreCalibratedOnce(t *testing.T) {
	program := observetest.Compile(t, "gcc", "planted.c")
	db := observetest.Start(t, exec.Command(program))
	db.Do("")
	first := probeFor(t, program, symbols.Query{Auto: true})
	if !isTrapped(db.Process.Pid, program, "tick") {
		t.Fatal("tick has no probe")
	}
	db.Do("t") // one burst, of which thinning leaves few calls
	observetest.Await(t, "the hot probe to be removed", func() bool { return !isTrapped(db.Process.Pid, program, "tick") })
	db.Do("l")
	first.expect(t, "fn:become_leader")

	second := probeFor(t, program, symbols.Query{Auto: true}, *first.folds...)
	if isTrapped(db.Process.Pid, program, "tick") {
		t.Error("the hot function is probed again")
	}
	db.Do("tl")
	if second.expect(t, "fn:become_leader"); *second.folds != nil || isTrapped(db.Process.Pid, program, "become_leader") {
		t.Errorf("it decided %v, or left a probe behind", *second.folds)
	}
}
