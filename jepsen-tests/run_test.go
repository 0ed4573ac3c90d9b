// Package suites_test runs the Jepsen suites as their users do.
package suites_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/must"
	"qnemesis/internal/testneed"
)

// run returns the script's exit status, its output, and the folder that it ran in.
func run(t *testing.T, args ...string) (status int, output, dir string) {
	t.Helper()
	return runWith(t, nil, args...)
}

func runWith(t *testing.T, env []string, args ...string) (status int, output, dir string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testneed.Repo("jepsen-tests", "run"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(withoutOurSettings(), env...)
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(text), cmd.Dir
}

func withoutOurSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "QNEMESIS_") })
}

func TestBadUsageIsExplained(t *testing.T) {
	for want, args := range map[string][]string{
		"etcd":                 nil,
		"no suite named mongo": {"mongo"},
		"not db1":              {"etcd", "--nodes", "n1,db1"},
		"not db2":              {"etcd", "--node=db2"},
		"needs a value":        {"etcd", "--version", "--agent"},
		"not both":             {"etcd", "--version=3.5.7", "--binary", "/bin/sh"},
		"no file /no/etcd":     {"etcd", "--binary=/no/etcd"},
		"not ../3":             {"etcd", "--version", "../3"},
		"takes no --version":   {"redis", "--version", "7.0"},
	} {
		if status, output, _ := run(t, args...); status != 254 || !strings.Contains(output, want) {
			t.Errorf("%q: got status %d and %q, want 254 and %q", args, status, output, want)
		}
	}
}

func TestEtcdIsValidUnderChosenFaults(t *testing.T) {
	needPackages(t, "etcd")
	status, output, dir := run(t, "etcd", "--time-limit", "20")
	if status != 0 || !strings.Contains(output, ":delivered? true") {
		t.Fatalf("got status %d:\n%s", status, output)
	}
	for _, effect := range []string{":effect :kill", ":effect :pause", ":effect :partition"} {
		if !strings.Contains(output, effect) {
			t.Errorf("the catalogue, which triggers need, lacks %s", effect)
		}
	}
	history, err := os.ReadFile(filepath.Join(dir, "store", "latest", "history.edn"))
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(history, []byte(":decision")) {
		t.Error("no op carries a decision")
	}
	if failed := regexp.MustCompile(`.*:process :nemesis.*:error.*`).Find(history); failed != nil {
		t.Errorf("a nemesis op failed: %s", failed)
	}
}

func TestABurstMakesEtcdsWatchGoBack(t *testing.T) {
	needPackages(t, "etcd")
	env := []string{"QNEMESIS_SCHEDULE=" + testneed.Repo("jepsen-tests", "etcd", "bugs", "etcd-15271.edn")}
	status, output, dir := runWith(t, env, strings.Fields("etcd -w watch --faults pause,burst --frequent-snapshots --time-limit 25")...)
	log, err := os.ReadFile(filepath.Join(dir, "store", "latest", "n2", "etcd.log"))
	if err != nil || !bytes.Contains(log, []byte("applying snapshot")) {
		t.Fatalf("the paused node got no snapshot (%v):\n%s", err, output)
	}
	if !bytes.Contains(log, []byte(`"etcd-version":"3.4.23"`)) {
		t.Skip("the bug is known only in etcd 3.4.23")
	}
	if status != 1 || !strings.Contains(output, "{:in-order {:") {
		t.Errorf("got status %d, and no revision out of order:\n%s", status, output)
	}
}

// needPackages skips a test unless the machine has what the suite's needs file lists.
func needPackages(t *testing.T, suite string) {
	t.Helper()
	testneed.Jepsen(t)
	testneed.Root(t)
	needs, err := os.ReadFile(testneed.Repo("jepsen-tests", suite, "needs"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(needs)) {
		fields := strings.Fields(line)
		path, debianPackage := fields[0], fields[1]
		if _, err := os.Stat(path); err != nil {
			testneed.Missing(t, "needs %s (apt-get install %s)", path, debianPackage)
		}
	}
}

func TestSuitesGiveTheExpectedVerdict(t *testing.T) {
	for _, c := range []struct {
		command string
		status  int
		output  string
	}{
		{"dqlite --faults partition,pause --time-limit 20", 0, `:workload \{:valid\? true`},
		{"hashiraft -w set --faults all --frequent-snapshots --time-limit 20", 0, `:workload \{:valid\? true`},
		// A run loses writes only if the primary is replaced. Jepsen stops at the first that does.
		{"redis --faults partition --time-limit 40 --test-count 6", 1, `:lost-count [1-9]`},
	} {
		args := strings.Fields(c.command)
		t.Run(args[0], func(t *testing.T) {
			needPackages(t, args[0])
			status, output, _ := run(t, args...)
			if status != c.status || !regexp.MustCompile(c.output).MatchString(output) {
				t.Errorf("got status %d, want %d and %s:\n%s", status, c.status, c.output, output)
			}
		})
	}
}

func TestTheSuitesOwnLogic(t *testing.T) {
	for _, folder := range must.Get(filepath.Glob("*/test")) {
		suite := filepath.Dir(folder)
		t.Run(suite, func(t *testing.T) {
			classpath := []string{"common/src", "../adapter/src", suite + "/src", folder, testneed.Jepsen(t)}
			if suite == "mongodb" {
				needPackages(t, suite)
				classpath = append(classpath, "/usr/share/java/bson.jar")
			}
			script := fmt.Sprintf(`(doseq [file (file-seq (java.io.File. %q)) :when (.isFile file)] (load-file (str file)))
				(let [summary (clojure.test/run-all-tests #"suite\..*")]
				  (System/exit (if (and (pos? (:test summary)) (clojure.test/successful? summary)) 0 1)))`, folder)
			output, err := exec.CommandContext(t.Context(), testneed.Java(t),
				"-XX:TieredStopAtLevel=1", "-cp", strings.Join(classpath, ":"), "clojure.main", "-e", script).CombinedOutput()
			if err != nil || bytes.Contains(output, []byte("Reflection warning, suite")) {
				t.Errorf("%v:\n%s", err, output)
			}
		})
	}
}
