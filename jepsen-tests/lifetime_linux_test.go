package suites_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

// idleSuite leaves a daemon on n1, prints a word and what n1 and the server are to it, and waits.
const idleSuite = `(ns suite.idle (:require [clojure.java.shell :refer [sh]]))
(defn -main [& args]
  (when-not (some #{"--help"} args)
    (sh "ssh" "n1" "setsid -f sleep 600 >/dev/null 2>&1")
    (println %q (str (java.net.InetAddress/getByName "n1")) (System/getenv "QNEMESIS_URL"))
    @(promise)))`

// idleCheckout is a copy of the script, with a suite that starts quickly.
type idleCheckout struct {
	root string
	env  []string
}

func newIdleCheckout(t *testing.T) idleCheckout {
	t.Helper()
	testneed.Jepsen(t)
	testneed.Root(t)
	c := idleCheckout{root: t.TempDir()}
	c.env = append(withoutOurSettings(), "QNEMESIS_BIN="+testneed.Qnemesis(t), "XDG_CACHE_HOME="+t.TempDir())
	c.write("jepsen-tests/run", string(must.Get(os.ReadFile(testneed.Repo("jepsen-tests", "run")))))
	for _, file := range []string{"jepsen-tests/idle/project.clj", "jepsen-tests/idle/needs", "jepsen-tests/common/src/none", "adapter/src/none"} {
		c.write(file, "")
	}
	return c
}

func (c idleCheckout) write(file, text string) {
	path := filepath.Join(c.root, file)
	must.Do(os.MkdirAll(filepath.Dir(path), 0o700))
	must.Do(os.WriteFile(path, []byte(text), 0o700))
}

func (c idleCheckout) say(word string) {
	c.write("jepsen-tests/idle/src/suite/idle.clj", fmt.Sprintf(idleSuite, word))
}

type idleRun struct {
	*exec.Cmd
	output *bufio.Reader
	temp   string
}

func (c idleCheckout) start(t *testing.T) idleRun {
	t.Helper()
	// Under nohup, or in the background, the script would inherit signals that are ignored.
	cmd := exec.CommandContext(t.Context(), "env", "--default-signal", filepath.Join(c.root, "jepsen-tests/run"), "idle", "--nodes", "n1")
	run := idleRun{Cmd: cmd, temp: t.TempDir()}
	run.Dir, run.Env, run.Stderr = t.TempDir(), slices.Concat(c.env, []string{"TMPDIR=" + run.temp}), os.Stderr
	run.output = bufio.NewReader(must.Get(run.StdoutPipe()))
	must.Do(run.Start())
	return run
}

func (r idleRun) words(t *testing.T) []string {
	t.Helper()
	line, err := r.output.ReadString('\n')
	if err != nil || len(strings.Fields(line)) != 3 {
		t.Fatalf("the suite said %q: %v", line, err)
	}
	return strings.Fields(line)
}

// endBy signals the script alone, and not its process group.
func (r idleRun) endBy(t *testing.T, signal syscall.Signal) {
	t.Helper()
	processes := descendants(fmt.Sprint(r.Process.Pid))
	var names []string
	for _, pid := range processes {
		name, _ := os.ReadFile("/proc/" + pid + "/comm")
		names = append(names, strings.TrimSpace(string(name)))
	}
	for _, name := range []string{"qnemesis", "java", "sshd", "sleep"} {
		if !slices.Contains(names, name) {
			t.Errorf("no %s among the run's processes: %v", name, names)
		}
	}
	must.Do(r.Process.Signal(signal))
	_ = r.Wait()
	testneed.Eventually(t, "nothing runs after "+signal.String(), func() bool { return !slices.ContainsFunc(processes, running) })
	if left := must.Get(os.ReadDir(r.temp)); len(left) > 0 {
		t.Errorf("%v left %v", signal, left)
	}
}

func descendants(pid string) (pids []string) {
	for _, file := range must.Get(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(file)
		for child := range strings.FieldsSeq(string(children)) {
			pids = append(append(pids, child), descendants(child)...)
		}
	}
	return pids
}

// running is false for a zombie.
func running(pid string) bool {
	_, err := os.Readlink("/proc/" + pid + "/exe")
	return err == nil
}

func TestRunsShareNothingAndEndWithTheScript(t *testing.T) {
	checkout := newIdleCheckout(t)
	checkout.say("first")
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	var runs []idleRun
	for range signals {
		runs = append(runs, checkout.start(t))
	}
	var taken []string
	for _, run := range runs {
		for _, address := range run.words(t)[1:] {
			if slices.Contains(taken, address) {
				t.Errorf("two runs have %s", address)
			}
			taken = append(taken, address)
		}
	}
	for i, signal := range signals {
		runs[i].endBy(t, signal)
	}

	checkout.say("again")
	edited := checkout.start(t)
	if word := edited.words(t)[0]; word != "again" {
		t.Errorf("after an edit, the suite still says %q", word)
	}
	edited.endBy(t, syscall.SIGTERM)
}
