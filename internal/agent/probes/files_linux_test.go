package probes

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"qnemesis/internal/agent/observe"
	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

func watchFiles(t testing.TB, program string) probing {
	t.Helper()
	testneed.Root(t)
	sink := &observetest.Sink{}
	p, err := Open(Config{Watchdog: watchdogArgs}, sink)
	if err != nil {
		testneed.Missing(t, "needs eBPF: %v", err)
	}
	err = p.WatchFiles()
	stop := observetest.Run(t, p.Run)
	if _, noTypes := os.Stat("/sys/kernel/btf/vmlinux"); noTypes != nil || fileCalls == nil {
		t.Skipf("needs x86-64 and BTF: %v", err)
	} else if err != nil {
		t.Fatalf("%+v", err)
	}
	p.AddProgram(program)
	return probing{Probes: p, sink: sink, stop: stop}
}

// filing is a watched program that makes system calls to order, in a folder named data.
type filing struct {
	probing
	t             *testing.T
	program, data string
	db            *observetest.Planted
}

func startFiling(t *testing.T) filing {
	t.Parallel()
	// Programs are known by name, and other tests run theirs.
	f := filing{t: t, program: filepath.Join(t.TempDir(), rand.Text()), data: filepath.Join(t.TempDir(), "data")}
	must.Do(os.Rename(observetest.Compile(t, "gcc", "filer.c"), f.program))
	must.Do(os.Mkdir(f.data, 0o700))
	f.probing = watchFiles(t, f.program)
	f.db = f.start(f.program, nil)
	return f
}

func (f filing) start(program string, attributes *syscall.SysProcAttr) *observetest.Planted {
	log := must.Get(os.Create(filepath.Join(f.t.TempDir(), "log")))
	defer log.Close()
	return observetest.Start(f.t, &exec.Cmd{Path: program, Args: []string{program}, Dir: f.data, Stderr: log, SysProcAttr: attributes})
}

func calls(script string) string { return strings.ReplaceAll(script, "; ", "\n") + "\n" }

func TestFileOperations(t *testing.T) {
	f := startFiling(t)
	var want []string
	for _, c := range []struct{ script, kinds string }{
		{"mkdir wal; create wal/0.tmp; write; fsync", "create *.tmp, write *.tmp, sync *.tmp"},
		{"rename wal/0.tmp " + f.data + "/wal/00000000000000a1-00ff.wal; pwritev; fdatasync", "rename *.wal, write *.wal, sync *.wal"},
		{"open wal; fsync", "sync wal/"},
		{"create wal/000017; submit-write; submit-read; submit-sync; ftruncate", "create wal/*, write wal/*, sync wal/*, truncate wal/*"},
		{"open wal; renameat 000017 18; unlinkat 18", "rename wal/*, unlink wal/*"},
		{"append db; append db; create db; truncate db; link db 19; unlink db", "create db, truncate db, truncate db, create data/*, unlink db"},
		{"unlink nothing; rename nothing else; open 19; write; log; append /dev/null; write", ""},
		{"create customer-alice-7.ibd; create ann@example.com; create snapshot.1000000ab", "create customer-*.ibd, create *.com, create snapshot.*"},
		{"create " + strings.Repeat("z", 100) + "; create " + strings.Repeat("z", 200) + ".log", "create " + strings.Repeat("z", 55) + ", create *.log"},
	} {
		f.db.Do(calls(c.script))
		for kind := range strings.SplitSeq(c.kinds, ", ") {
			if kind != "" {
				want = append(want, filePrefix+kind)
			}
		}
	}
	f.expect(t, want...)
}

func TestAKernelWithoutTracefsGivesFileOperationsToo(t *testing.T) {
	f := startFiling(t)
	f.files.detach()
	must.Do(f.files.attachToAllCalls(f.files.instructions(f.kernel, &layout{types: must.Get(btf.LoadKernelSpec())})))
	f.db.Do(calls("create db; write; log; fsync"))
	f.expect(t, "file:create db", "file:write db", "file:sync db")
}

func TestAMountedFolderKeepsItsName(t *testing.T) {
	f := startFiling(t)
	db := observetest.Start(t, &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", `mount -t tmpfs none "$1" && cd "$1" && exec "$2"`, "sh", f.data, f.program},
		SysProcAttr: &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS},
	})
	db.Do(calls("create 1; unlink 1; open .; fsync"))
	f.expect(t, "file:create data/*", "file:unlink data/*", "file:sync data/")
}

var (
	plainWord = regexp.MustCompile(`^[a-zA-Z]*($|[-_])`)
	hexWord   = regexp.MustCompile(`^[a-fA-F]{3,}($|[-_])`)
)

// slowShape is the manual's rule, put plainly.
func slowShape(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		switch word := plainWord.FindString(part); {
		case !plainWord.MatchString(part) || hexWord.MatchString(part):
			parts[i] = "*"
		case strings.ContainsAny(word, "-_"):
			parts[i] = word + "*"
		}
	}
	return strings.Join(parts, ".")
}

// A trap trips only if the kernel and the agent hash its kind alike, and what trips is never thinned.
func TestTheKernelShapesNamesByTheRule(t *testing.T) {
	f := startFiling(t)
	name := rapid.StringMatching(`\.?([a-fA]{1,4}|[xZ]|[07]|[-_]|[@é\x7b]|\.a){1,6}\.?`)
	rapid.Check(t, func(rt *rapid.T) {
		folder, file := name.Draw(rt, "folder"), name.Draw(rt, "file")
		kind := "file:create " + slowShape(file)
		if slowShape(file) == "*" {
			kind = "file:create " + slowShape(folder) + "/*"
		}
		must.Do(os.RemoveAll(filepath.Join(f.data, folder)))
		before := len(f.sink.Report().Events)
		f.Arm(observe.Trap{Kind: kind})
		f.db.Do(calls(fmt.Sprintf("mkdir %s; create %[1]s/%s", folder, file)))
		for deadline := time.Now().Add(10 * time.Second); len(f.sink.Report().Events) == before && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		if got := f.sink.Report().Events[before:]; len(got) != 1 || got[0].Kind != kind || !got[0].Tripped || got[0].Thaw != nil {
			rt.Fatalf("got %+v, want %s", got, kind)
		}
	})
}

func TestOnlyTheDatabasesFilesCount(t *testing.T) {
	f := startFiling(t)
	f.freezeAt("file:create other")
	helper := filepath.Join(t.TempDir(), "helper")
	must.Do(os.Link(f.program, helper))
	f.start(helper, nil).Do(calls("create other; unlink other"))
	f.start(f.program, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}).Do(calls("create other"))
	f.start(f.program, nil).Do(calls("append /proc/self/comm; write; create restarted"))
	f.expect(t, "file:create restarted")
}

func TestAFreezeFallsBetweenAWriteAndItsRename(t *testing.T) {
	f := startFiling(t)
	if !f.freezeAt("file:write *.tmp") || f.freezeAt("file:read *.tmp") {
		t.Fatalf("only the write should be armed; problems %q", f.sink.Report().Problems)
	}
	f.db.Tell(calls("create 1.tmp; write; write; fsync; rename 1.tmp 1.snap"))
	event := f.sink.AwaitEvents(t, 2).Events[1]
	observetest.Await(t, "the freeze", frozen{db: f.db}.stopped)
	if written, err := os.ReadFile(filepath.Join(f.data, "1.tmp")); string(written) != "x" || !f.Holds(f.db.Process.Pid) {
		t.Errorf("frozen with %q written (%v)", written, err)
	}
	event.Thaw <- 0
	f.db.Do("")
	f.expect(t, "file:create *.tmp", "file:write *.tmp", "file:write *.tmp", "file:sync *.tmp", "file:rename *.snap")
}

func TestATrapWithAPastFreezesAtTheFirstWriteAfterIt(t *testing.T) {
	f := startFiling(t)
	trap := observe.Trap{Kind: "file:write wal", Freeze: true, After: "file:rename *.snap", Within: time.Nanosecond}
	f.Arm(trap)
	f.db.Do(calls("create 1.tmp; create wal; write; rename 1.tmp 1.snap; write"))
	trap.After, trap.Within = "file:unlink *.snap", time.Hour
	f.Arm(trap)
	f.db.Tell(strings.Repeat("write\n", 100) + calls("unlink 1.snap; write; write"))
	observetest.Await(t, "the freeze", frozen{db: f.db}.stopped)
	if size := must.Get(os.Stat(filepath.Join(f.data, "wal"))).Size(); size != 103 {
		t.Errorf("frozen after %d writes, want 103", size)
	}
}

func TestAThinnedSyncStillFreezes(t *testing.T) {
	f := startFiling(t)
	f.db.Do(calls("create wal") + strings.Repeat(calls("write; fsync"), 50))
	f.freezeAt("file:sync wal")
	f.db.Tell(calls("write; write; fsync; write"))
	observetest.Await(t, "the freeze", frozen{db: f.db}.stopped)
	if size := must.Get(os.Stat(filepath.Join(f.data, "wal"))).Size(); size != 52 {
		t.Errorf("frozen after %d writes, want 52", size)
	}
}

func TestABusyKindIsThinnedAndHidesNoOther(t *testing.T) {
	f := startFiling(t)
	began := time.Now()
	f.db.Do(calls("create wal") + strings.Repeat("write\n", 20_000) + calls("fsync; rename wal old; write; create log; write"))
	periods := int(time.Since(began)>>periodBits) + 2
	f.stop()
	got := f.sink.Report()
	if kinds := got.Kinds(); len(kinds) > periods*eventsPerPeriod+7 || got.Dropped > 0 ||
		!slices.Equal(slices.Compact(kinds), []string{"file:create wal", "file:write wal", "file:sync wal", "file:rename old", "file:write old", "file:create log", "file:write log"}) {
		t.Errorf("in %d periods, dropped %d and got %q", periods, got.Dropped, got.Kinds())
	}
}

// BenchmarkSystemCalls gives what this process's calls cost with agents that watch another program, and with one that watches it.
//
//	go test ./internal/agent/probes -run '^$' -bench SystemCalls
func BenchmarkSystemCalls(b *testing.B) {
	file := must.Get(os.Create(filepath.Join(b.TempDir(), "0000000000000001-00000000000000ff.wal")))
	defer file.Close()
	fd, one := int(file.Fd()), []byte{1}
	for _, c := range []struct {
		name, program string
		agents        int
		elsewhere     bool
	}{
		{name: "no agent"},
		{name: "another node", agents: 1, elsewhere: true},
		{name: "15 other nodes", agents: 15, elsewhere: true},
		{name: "another program", agents: 1, program: "db"},
		{name: "the database", agents: 1, program: must.Get(os.Executable())},
	} {
		b.Run(c.name, func(b *testing.B) {
			for range c.agents {
				if c.elsewhere {
					watchAnotherNode(b)
				} else {
					watchFiles(b, c.program)
				}
			}
			b.Run("getppid", func(b *testing.B) {
				for b.Loop() {
					unix.Getppid()
				}
			})
			b.Run("pwrite", func(b *testing.B) {
				for b.Loop() {
					must.Get(unix.Pwrite(fd, one, 0))
				}
			})
		})
	}
}

func watchAnotherNode(b *testing.B) {
	testneed.Root(b)
	k, f := must.Get(loadKernel()), &files{}
	b.Cleanup(func() { f.close(); k.close() })
	k.namespace.Ino = 1 // no namespace's
	must.Do(f.attach(k))
}
