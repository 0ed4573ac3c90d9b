package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"qnemesis/internal/client"
	"qnemesis/internal/experiment/hunt"
	"qnemesis/internal/must"
	"qnemesis/internal/target/builtin"
	"qnemesis/internal/testneed"
)

func TestTheRealProgram(t *testing.T) {
	t.Parallel()
	program := binary(testneed.Qnemesis(t))
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run("a hunt leaves nothing and resumes when "+signal.String(), func(t *testing.T) { program.testStoppedHunt(t, signal) })
	}
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		t.Run("a comparison leaves nothing when "+signal.String(), func(t *testing.T) { program.testStoppedComparison(t, signal) })
	}
	t.Run("a killed hunt leaves no lab", program.testKilledHuntOfLabs)
	t.Run("a finding of a remote hunt replays from the server's data alone", program.testRemoteHuntOnSim)
	t.Run("a run outlives its server", program.testServerRestart)
}

// background is the program, with its output in files.
type background struct {
	*exec.Cmd
	stdout, stderr string
}

func (b binary) start(t *testing.T, data, command string, args ...string) background {
	folder := t.TempDir()
	p := background{exec.CommandContext(t.Context(), string(b), append([]string{command, "--data", data}, args...)...), filepath.Join(folder, "out"), filepath.Join(folder, "err")}
	stdout, stderr := must.Get(os.Create(p.stdout)), must.Get(os.Create(p.stderr))
	defer stdout.Close()
	defer stderr.Close()
	p.Stdout, p.Stderr = stdout, stderr
	must.Do(p.Start())
	t.Cleanup(func() { _ = p.Wait() })
	return p
}

// stopOnceHung signals the program when its tests have written so many process ids, and waits until those are gone.
func (p background) stopOnceHung(t *testing.T, signal syscall.Signal, data string, processes int) {
	if signal == syscall.SIGHUP && ossignal.Ignored(signal) {
		must.Do(p.Process.Kill())
		t.Skip("the tests are running under nohup")
	}
	var pids []string
	testneed.Eventually(t, "the tests hang", func() bool {
		text, _ := os.ReadFile(filepath.Join(data, "pids"))
		pids = strings.Fields(string(text))
		return len(pids) == processes
	})
	must.Do(p.Process.Signal(signal))
	if err := p.Wait(); signal != syscall.SIGKILL && p.ProcessState.ExitCode() != int(exitBadInput) {
		t.Errorf("it ended with %v: %s", err, fileText(t, p.stderr))
	}
	testneed.Eventually(t, "the tests are gone", func() bool {
		return !slices.ContainsFunc(pids, func(pid string) bool { return syscall.Kill(must.Get(strconv.Atoi(pid)), 0) == nil })
	})
}

// hanging has one finding, and then hangs with a child in another session, until the file "mended" exists.
func hanging(t *testing.T, data string) []string {
	return standIn(t, fmt.Sprintf(`cd %q; start
if mkdir first || [ -e mended ]; then finish false; exit 1; fi
setsid sleep 600 & echo $$ $! >>pids; wait`, data))
}

func (b binary) testStoppedHunt(t *testing.T, signal syscall.Signal) {
	data := t.TempDir()
	args := append([]string{"--workers", "2", "--runs", "3", "--json"}, hanging(t, data)...)
	b.start(t, data, "hunt", args...).stopOnceHung(t, signal, data, 4)
	if signal != syscall.SIGKILL {
		wantNoOpenRun(t, data)
	}
	must.Do(os.WriteFile(filepath.Join(data, "mended"), nil, 0o644))
	// The second finishes the first, so the third has a tally of its own.
	for _, interrupted := range []int{2, 0} {
		again := b.start(t, data, "hunt", args...)
		_ = again.Wait()
		summary := decoded[hunt.Summary](t, fileText(t, again.stdout), nil)
		if again.ProcessState.ExitCode() != 1 || summary.Runs != 3 || summary.Errors != 0 || summary.Interrupted != interrupted || summary.Findings[0].Count != 3 {
			t.Errorf("%v, with %+v", again.ProcessState, summary)
		}
		wantNoOpenRun(t, data)
	}
	if docs := storedRuns(t, data); len(docs) != 8 || docs[0].Name != docs[7].Name {
		t.Errorf("%d runs, from the campaign %s on", len(docs), docs[0].Name)
	}
}

func (b binary) testStoppedComparison(t *testing.T, signal syscall.Signal) {
	data := t.TempDir()
	args := append([]string{"--strategies", "jepsen", "--trials", "2"}, hanging(t, data)...)
	first := b.start(t, data, "compare", args...)
	if first.stopOnceHung(t, signal, data, 2); signal != syscall.SIGKILL {
		if wantNoOpenRun(t, data); !strings.Contains(fileText(t, first.stdout), "stopped early, with 1 of its 2 trials") {
			t.Errorf("it printed %s", fileText(t, first.stdout))
		}
	}
	must.Do(os.WriteFile(filepath.Join(data, "mended"), nil, 0o644))
	again := b.start(t, data, "compare", args...)
	if err := again.Wait(); err != nil || !strings.Contains(fileText(t, again.stderr), "1 saved") {
		t.Errorf("%v: %s", err, fileText(t, again.stderr))
	}
	wantNoOpenRun(t, data)
}

func (b binary) testKilledHuntOfLabs(t *testing.T) {
	testneed.Root(t)
	testneed.Program(t, "sshd", "openssh-server")
	testneed.Program(t, "ip", "iproute2")
	data := t.TempDir()
	script := fmt.Sprintf(`cd %q; ip -o address show to "$QNEMESIS_LAB_CONTROL" >>links; echo $$ $PPID >>pids; sleep 600`, data)
	b.start(t, data, "hunt", "--workers", "2", "--", string(b), "lab", "--nodes", "1", "--", "sh", "-c", script).stopOnceHung(t, syscall.SIGKILL, data, 4)
	// A link's name may be reused by another lab, and its index isn't.
	links := regexp.MustCompile(`(?m)^\d+: qnlab`).FindAllString(fileText(t, data, "links"), -1)
	testneed.Eventually(t, "the labs' links are gone", func() bool {
		present := "\n" + string(must.Get(exec.Command("ip", "-o", "link").Output()))
		return !slices.ContainsFunc(links, func(link string) bool { return strings.Contains(present, "\n"+link) })
	})
	if len(links) != 2 || links[0] == links[1] {
		t.Errorf("the workers had the links %q", links)
	}
}

func (b binary) serve(t *testing.T, data, listen string) (p background, address string) {
	p = b.start(t, data, "serve", "--listen", listen)
	testneed.Eventually(t, "the server listens", func() bool {
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(fileText(t, p.stderr))
		return address != ""
	})
	return p, address
}

func (b binary) testRemoteHuntOnSim(t *testing.T) {
	served := t.TempDir()
	_, address := b.serve(t, served, "127.0.0.1:0")
	text, _, err := b.execute(t, t.TempDir(), "hunt", "--server", address, "--target", "sim", "--bug", "read-at-startup",
		"--seed", "1", "--runs", "2", "--json", "--", "--duration", "1m")
	summary := decoded[hunt.Summary](t, text, nil)
	if !errors.Is(err, exitFinding) || summary.Runs != 2 || summary.NewStates == 0 {
		t.Fatalf("got %+v, %v", summary, err)
	}
	if text, _, err := b.execute(t, served, "replay", summary.Findings[0].ID); !strings.Contains(text, "The finding came back") {
		t.Errorf("%v: %s", err, text)
	}
}

func (b binary) testServerRestart(t *testing.T) {
	served := t.TempDir()
	server, address := b.serve(t, served, "127.0.0.1:0")
	args := []string{"--duration", "2m", "--json"}
	run := b.start(t, t.TempDir(), "run", append(args, "--server", address)...)
	connection := client.New(address, "")
	defer connection.Close()
	testneed.Eventually(t, "the run is under way", func() bool {
		docs := must.Get(connection.Runs(t.Context()))
		return len(docs) == 1 && docs[0].Ops > 0
	})
	must.Do(server.Process.Kill())
	_ = server.Wait()
	if storedRuns(t, served)[0].Finished {
		t.Skip("the run ended before its server could be killed")
	}
	b.serve(t, served, address)
	err := run.Wait()
	got := decoded[builtin.Outcome](t, fileText(t, run.stdout), err)
	text, _, err := b.execute(t, t.TempDir(), "run", args...)
	if want := decoded[builtin.Outcome](t, text, err); got.Verdict != "pass" || fileText(t, got.History) != fileText(t, want.History) || got.Ops != want.Ops {
		t.Errorf("after a restart it had %d ops and the verdict %s; undisturbed, %d and %s", got.Ops, got.Verdict, want.Ops, want.Verdict)
	}
}
