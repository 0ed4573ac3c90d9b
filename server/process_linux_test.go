package server_test

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"qnemesis/internal/api"
	"qnemesis/internal/client"
	"qnemesis/internal/must"
	"qnemesis/internal/store"
	"qnemesis/internal/testneed"
)

var kills = flag.Int("kills", 20, "how many times to kill the server under load")

// binary is the path of a built qnemesis.
type binary string

func TestRealBinary(t *testing.T) {
	t.Setenv(api.TokenVariable, "")
	b := binary(testneed.Qnemesis(t))
	t.Run("killed", b.testKilled)
	t.Run("disk full", b.testDiskFull)
	t.Run("terminated", b.testTerminated)
	t.Run("bad usage", b.testBadUsage)
}

type process struct {
	*exec.Cmd
	address string
	log     chan string
}

var listening = regexp.MustCompile(`listening on (http://[0-9.:]+)`)

func (b binary) serve(t testing.TB, data string, flags ...string) *process {
	t.Helper()
	p := &process{log: make(chan string, 1)}
	p.Cmd = exec.CommandContext(t.Context(), string(b), append([]string{"serve", "--listen", "127.0.0.1:0", "--data", data}, flags...)...)
	stderr := bufio.NewReader(must.Get(p.StderrPipe()))
	must.Do(p.Start())
	var log string
	for !listening.MatchString(log) {
		line, err := stderr.ReadString('\n')
		if log += line; err != nil {
			t.Fatalf("the server didn't start:\n%s", log)
		}
	}
	p.address = listening.FindStringSubmatch(log)[1]
	go func() {
		rest, _ := io.ReadAll(stderr)
		p.log <- log + string(rest)
	}()
	return p
}

func (p *process) end(signal os.Signal) (log string, err error) {
	must.Do(p.Process.Signal(signal))
	log = <-p.log
	return log, p.Wait()
}

func checkIntegrity(t *testing.T, data string) {
	t.Helper()
	var result string
	if err := openTables(t, data).QueryRow("PRAGMA integrity_check").Scan(&result); err != nil || result != "ok" {
		t.Errorf("integrity check: %s, %v", result, err)
	}
}

func (b binary) testKilled(t *testing.T) {
	const requestsPerLife = 50
	data, chance := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	p := b.serve(t, data)
	var current atomic.Pointer[client.Client]
	current.Store(client.New(p.address, ""))
	var done atomic.Bool
	var answered atomic.Int64
	var group sync.WaitGroup
	defer group.Wait()
	defer done.Store(true)
	players := map[string]*player{}
	for i := range 3 {
		id, test := must.Get(current.Load().Start(t.Context(), setupNamed(fmt.Sprint("test ", i)))).ID, new(player)
		players[id] = test
		group.Go(func() {
			for !done.Load() {
				if c := current.Load(); c == nil {
					time.Sleep(2 * time.Millisecond)
				} else if err := test.request(t.Context(), c.Run(id)); err == nil {
					answered.Add(1)
				} else if client.Status(err) != 0 {
					t.Error(err)
					return
				}
			}
		})
	}
	for range *kills {
		target := answered.Load() + requestsPerLife/2 + chance.Int64N(requestsPerLife)
		testneed.Eventually(t, "the server is under load", func() bool { return answered.Load() >= target || t.Failed() })
		current.Store(nil)
		_, _ = p.end(syscall.SIGKILL)
		// Some lives take checkpoints all the time, so that kills land in those too.
		p = b.serve(t, data, "--checkpoint-every", []string{"5ms", "1h"}[chance.IntN(2)])
		current.Store(client.New(p.address, ""))
	}
	done.Store(true)
	group.Wait()
	for id, test := range players {
		// The last request may have been journalled and not answered.
		must.Do(test.request(t.Context(), current.Load().Run(id)))
		must.Get(current.Load().Run(id).Finish(t.Context(), valid))
		test.checkAgainstEngine(t, newEngine(), data, id)
	}
	_, _ = p.end(syscall.SIGKILL)
	checkIntegrity(t, data)
	t.Logf("%d requests were answered across %d kills", answered.Load(), *kills)
}

// A limit on the size of files makes writes fail as a full disk does.
func (b binary) testDiskFull(t *testing.T) {
	data := t.TempDir()
	p := b.serve(t, data)
	var roomy unix.Rlimit
	must.Do(unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, nil, &roomy))
	run := must.Get(client.New(p.address, "").Start(t.Context(), setupNamed("register")))
	var test player
	test.play(t, run, 20)
	for range 2 * requestsPerTurn {
		must.Do(unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: roomy.Max}, nil))
		if err := test.request(t.Context(), run); client.Status(err) != http.StatusServiceUnavailable || !client.Retryable(err) {
			t.Fatalf("with no room: %v", err)
		}
		if ops := must.Get(run.Document(t.Context())).Ops; ops != test.sent {
			t.Fatalf("the run has %d ops, of which %d were acknowledged", ops, test.sent)
		}
		must.Do(unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, &roomy, nil))
		must.Do(test.request(t.Context(), run))
	}
	test.play(t, run, 30)
	must.Get(run.Finish(t.Context(), valid))
	_, _ = p.end(syscall.SIGKILL)
	test.checkAgainstEngine(t, newEngine(), data, run.ID)
	checkIntegrity(t, data)
}

func (b binary) testTerminated(t *testing.T) {
	const token = "open-sesame"
	data, tokenFile := t.TempDir(), filepath.Join(t.TempDir(), "token")
	must.Do(os.WriteFile(tokenFile, []byte(token+"\n"), 0o600))
	p := b.serve(t, data, "--token-file", tokenFile, "--log-level", "debug")
	if _, err := client.New(p.address, token+"x").Runs(t.Context()); client.Status(err) != http.StatusUnauthorized {
		t.Errorf("with the wrong token: %v", err)
	}
	setup := setupNamed("register")
	new(player).play(t, must.Get(client.New(p.address, token).Start(t.Context(), setup)), 5)
	if log, err := p.end(syscall.SIGTERM); err != nil || strings.Contains(log, token) {
		t.Errorf("exit: %v, log:\n%s", err, log)
	}
	// Reports are made from the store.
	if bytes.Contains(must.Get(os.ReadFile(filepath.Join(data, "qnemesis.db"))), []byte(token)) {
		t.Error("the token is in the store")
	}
	db := must.Get(store.OpenExisting(data))
	defer db.Close()
	if err := db.Replay(store.CampaignOf(setup), func(_ string, in store.Input) error { return fmt.Errorf("%s", in.Kind) }); err != nil {
		t.Errorf("%v is not in the last checkpoint", err)
	}
}

func (b binary) testBadUsage(t *testing.T) {
	for flags, want := range map[string]string{
		"--listen 0.0.0.0:0": "needs a token",
		"--listen :0":        "needs a token",
		"--listen 5000":      "--listen",
		"--listen 127.0.0.1:0 --token-file /dev/null": "must hold a token",
		"--listen 127.0.0.1:0 --expire-after -1s":     "negative",
	} {
		cmd := exec.CommandContext(t.Context(), string(b), append([]string{"serve", "--data", t.TempDir()}, strings.Fields(flags)...)...)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(output), want) {
			t.Errorf("%s: %v, %s", flags, cmd.ProcessState, output)
		}
	}
}
