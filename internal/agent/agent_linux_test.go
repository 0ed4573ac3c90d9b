package agent

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"qnemesis/internal/agent/observe/observetest"
	"qnemesis/internal/finding/crashlog"
	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
	"qnemesis/nemesis"
)

func TestEveryEventArrivesOnceThroughOutages(t *testing.T) {
	t.Parallel()
	s := newStage(t, "127.0.0.1", "n1")
	socket, pidFile := filepath.Join(t.TempDir(), "s"), filepath.Join(t.TempDir(), "pid")
	stopAgent := func() { must.Get(exec.Command(qnemesis(), "agent", "stop", "--pid-file", pidFile).Output()) }
	t.Cleanup(stopAgent)
	start := func() net.Conn {
		must.Get(s.command(qnemesis(), "n1", "--socket", socket, "--detach", "--pid-file", pidFile).Output())
		conn := must.Get(net.Dial("unix", socket))
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	conn := start()
	if _, err := s.command(qnemesis(), "n1", "--process", "db", "--detach", "--pid-file", pidFile).Output(); err == nil {
		t.Error("a second agent took the pid file")
	}
	var requests atomic.Int64
	s.intercept("events", func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) % 3 {
		case 0:
			s.server.ServeHTTP(w, r)
			return
		case 1: // the reply is lost
			s.server.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	})
	s.begin()
	time.Sleep(time.Second) // well past any error in the clock
	must.Get(conn.Write([]byte(strings.Repeat("tick\n", 5000))))
	observetest.Await(t, "the events", func() bool { return s.document().Events >= 5000 })
	must.Get(conn.Write([]byte("last\n")))
	stopAgent()

	must.Get(start().Write([]byte("after a restart\n")))
	stopAgent()
	if got := s.finish(); got.Events != 5002 || got.Agents[0].Health.Dropped != 0 {
		t.Errorf("%d events, %+v", got.Events, got.Agents)
	}
}

func TestEventsHaveTheRunsTime(t *testing.T) {
	t.Parallel()
	s := newStage(t, "127.0.0.1", "n1")
	events, socket := s.record(), filepath.Join(t.TempDir(), "s")
	a := launch(t, s.command(qnemesis(), "n1", "--socket", socket))
	conn := must.Get(net.Dial("unix", socket))
	defer conn.Close()
	must.Get(conn.Write([]byte("setup\n")))
	time.Sleep(time.Second)
	s.begin()
	time.Sleep(time.Second)
	before := time.Since(s.began)
	must.Get(conn.Write([]byte("running\n")))
	observetest.Await(t, "the event", func() bool { return len(events("n1")) > 0 })
	const loadedRoundTrip = 500 * time.Millisecond
	if got := events("n1")[0]; got.Kind != "app:running" || got.Time < before-loadedRoundTrip || got.Time > time.Since(s.began)+loadedRoundTrip {
		t.Errorf("got %+v, written at %v", got, before)
	}
	s.finish()
	if err := a.Wait(); err != nil {
		t.Errorf("when the run ended: %v", err)
	}
}

func TestWrongRunNodeOrTokenIsExplained(t *testing.T) {
	t.Parallel()
	s := newStage(t, "127.0.0.1", "n1")
	wrongToken := filepath.Join(t.TempDir(), "token")
	must.Do(os.WriteFile(wrongToken, []byte("wrong\n"), 0o600))
	for want, args := range map[string][]string{
		"404": {"--run", "nope"}, "n9": {"--node", "n9"}, "401": {"--token-file", wrongToken}, "must hold a token": {"--token-file", os.DevNull},
	} {
		args = append(args, "--process", "db", "--detach", "--pid-file", filepath.Join(t.TempDir(), "pid"))
		if output, err := s.command(qnemesis(), "n1", args...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%q gave %v: %s", args, err, output)
		}
	}
}

func TestRefusedSourcesAreNamedAndTheRestCarryOn(t *testing.T) {
	t.Parallel()
	s := newStage(t, "127.0.0.1", "n1", "n2")
	cmd := s.command(qnemesis(), "n1", "--log", "/nonexistent/somedb.log", "--packets", "--nodes", "n1,n2=192.0.2.2",
		"--binary", "/bin/sh", "--function", "main")
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	a := launch(t, cmd)
	if line := must.Get(os.ReadFile(fmt.Sprint("/proc/", a.Process.Pid, "/cmdline"))); strings.Contains(string(line), "somedb") {
		t.Errorf("killing the database by name would kill %q", line)
	}
	s.begin()
	observetest.Await(t, "five problems", func() bool { return len(s.document().Agents[0].Health.Problems) == 5 })
	problems := strings.Join(s.document().Agents[0].Health.Problems, "\n")
	for _, want := range []string{"packets: refused", "CAP_NET_RAW", "functions: refused", "files: refused", "no /nonexistent/somedb.log", "no database was found"} {
		if !strings.Contains(problems, want) || !slices.Equal(a.Sources, []string{"logs", "process"}) {
			t.Errorf("want %q and only logs and the process; got %q and:\n%s", want, a.Sources, problems)
		}
	}
}

func TestAFoundDatabasesDeathIsTheOnlyFinding(t *testing.T) {
	t.Parallel()
	s := newStage(t, "127.0.0.1", "n1")
	program, port, log := observetest.Compile(t, "gcc", "server.c"), observetest.FreePort(t), filepath.Join(t.TempDir(), "log")
	wrapped := func(commands string, args ...string) *observetest.Planted {
		p := observetest.Start(t, exec.Command("/bin/sh", append([]string{"-c", `exec 2>>"$0"; "$@"; exit 9`, log, program, port}, args...)...))
		p.Do(commands)
		return p
	}
	events, db := s.record(), wrapped("l")
	a := launch(t, s.command(qnemesis(), "n1", "--log", log, "--files=false", "--function", "none"))
	if !strings.HasPrefix(a.Database, program) || !slices.Equal(a.Sources, []string{"logs", "process"}) {
		t.Fatalf("got %+v", a.Readiness)
	}
	s.begin()
	tool := wrapped("c", "status")
	time.Sleep(time.Second) // for the agent to look at it
	tool.Tell("x")
	_ = tool.Wait()
	db.Tell("x")
	observetest.Await(t, "the finding", func() bool { return len(s.document().Findings) > 0 })
	exits := slices.DeleteFunc(events("n1"), func(e nemesis.Event) bool { return e.Kind != "proc:exit" })
	if found := s.finish().Findings; len(exits) != 1 || len(found) != 1 || found[0].Summary != "planted exited with status 3" {
		t.Errorf("exits %v, findings %+v", exits, found)
	}
}

func TestPlantedCrashIsOneFindingAndKillsAreNone(t *testing.T) {
	for compiler, c := range map[string]struct{ source, evidence string }{
		"gcc": {"planted.c", "Assertion `term < 0' failed"}, "rustc": {"planted.rs", "term is too low"},
	} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			testneed.Root(t)
			findings := crashAndKill(t, observetest.Compile(t, compiler, c.source, "-g"))
			if len(findings) != 1 || !strings.Contains(findings[0].Evidence, c.evidence) || !strings.Contains(findings[0].Evidence, "took snapshot") {
				t.Fatalf("findings: %+v", findings)
			}
			matched := regexp.MustCompile(`.*(Assertion|panicked).*`).FindString(findings[0].Evidence)
			if want := crashlog.Headline(matched); findings[0].Summary != want {
				t.Errorf("the agent says %q, and a checker would say %q", findings[0].Summary, want)
			}
		})
	}
}

// crashAndKill has a program killed by setup and by the nemesis, crash once, and be killed by teardown.
func crashAndKill(t *testing.T, program string) []nemesis.Finding {
	s := newStage(t, "127.0.0.1", "n1")
	events, log := s.record(), must.Get(os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644))
	defer log.Close()
	a := launch(t, s.command(qnemesis(), "n1", "--log", log.Name(), "--process", program, "--binary", program, "--annotations"))
	a.needProbes(t)
	var db *observetest.Planted
	start := func() {
		cmd := exec.Command(program)
		cmd.Stderr = log
		db = observetest.Start(t, cmd)
		time.Sleep(time.Second)
		db.Do("ls")
	}
	kill := func() { _ = db.Process.Kill(); _ = db.Wait() }
	count := func(suffix string) int {
		return len(slices.DeleteFunc(events("n1"), func(e nemesis.Event) bool { return !strings.HasSuffix(e.Kind, suffix) }))
	}
	start()
	kill()
	start()
	s.begin()
	time.Sleep(time.Second)
	s.nemesis("kill", "n1", func() {
		kill()
		observetest.Await(t, "the kill", func() bool { return count("proc:exit") == 1 })
	})
	s.nemesis("start", "n1", start)
	time.Sleep(2 * time.Second)
	db.Tell("a")
	observetest.Await(t, "the crash", func() bool { return count("proc:exit") == 2 })
	start()
	time.Sleep(2 * time.Second)
	s.stopClient() // what follows is the teardown
	kill()
	must.Do(a.Process.Signal(syscall.SIGTERM))
	must.Do(a.Wait())
	if count("become_leader") < 2 || count("log:took snapshot") < 2 {
		t.Errorf("events: %v", events("n1"))
	}
	return s.finish().Findings
}
