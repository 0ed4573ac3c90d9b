// Package suites_test runs the Jepsen suites as their users do.
package suites_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

// run returns the script's exit status, its output, and the folder that it ran in.
func run(t *testing.T, args ...string) (status int, output, dir string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testneed.Repo("jepsen-tests", "run"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "QNEMESIS_") })
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(text), cmd.Dir
}

func TestBadUsageIsExplained(t *testing.T) {
	for want, args := range map[string][]string{
		"etcd":                 nil,
		"no suite named mongo": {"mongo"},
		"not db1":              {"etcd", "--nodes", "n1,db1"},
		"not db2":              {"etcd", "--node=db2"},
	} {
		if status, output, _ := run(t, args...); status != 254 || !strings.Contains(output, want) {
			t.Errorf("%q: got status %d and %q, want 254 and %q", args, status, output, want)
		}
	}
}

func TestEtcdIsValidUnderChosenFaults(t *testing.T) {
	testneed.Jepsen(t)
	testneed.Root(t)
	testneed.Program(t, "etcd", "etcd-server")
	status, output, dir := run(t, "etcd", "--time-limit", "20")
	if status != 0 || !strings.Contains(output, ":delivered? true") {
		t.Fatalf("got status %d:\n%s", status, output)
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
