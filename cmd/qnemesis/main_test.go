package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"qnemesis/internal/api"
	"qnemesis/internal/testneed"
)

func executeRoot(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetOut(&out)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// binary is the real program. Long simulations use it, since the race detector slows them tenfold.
type binary string

// execute runs a command in a folder outside the repository. A failure wraps its exitStatus.
func (b binary) execute(t *testing.T, data, command string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(t.Context(), string(b), append([]string{command, "--data", data}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &out, &errOut
	var exit *exec.ExitError
	if err = cmd.Run(); errors.As(err, &exit) {
		err = fmt.Errorf("%w: %s", exitStatus(exit.ExitCode()), &errOut)
	}
	return out.String(), errOut.String(), err
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range withSubcommands(rootCommand()) {
		if !cmd.Hidden && !strings.Contains(cmd.Example, strings.Replace(cmd.CommandPath(), "qnemesis bench", "jepsen-tests/bench", 1)) {
			t.Errorf("%q has no example of its use", cmd.CommandPath())
		}
	}
}

// A flag's value shows in process lists, and its default in the help.
func TestNoFlagHoldsTheToken(t *testing.T) {
	const token = "open-sesame"
	t.Setenv(api.TokenVariable, token)
	for _, cmd := range withSubcommands(rootCommand()) {
		if cmd.Flag("token") != nil || strings.Contains(cmd.UsageString(), token) {
			t.Errorf("%q would show the token", cmd.CommandPath())
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"--version": "qnemesis version ", "completion bash": "__start_qnemesis", "__complete ana": "analyze\t",
		"__complete run --bug ack": "ack-before-sync\t", "__complete compare --strategies j": "jepsen-matched\n",
	} {
		if out, err := executeRoot(t, strings.Fields(args)...); err != nil || !strings.Contains(out, want) {
			t.Errorf("%s printed %.80q (%v), want %q", args, out, err, want)
		}
	}
}

func TestMisuseGetsTheUsage(t *testing.T) {
	for args, want := range map[string]string{
		"analyze":         "usage: qnemesis analyze PATH",
		"agent functions": "usage: qnemesis agent functions ",
		"shrink":          "give one finding or file, and any command after --\nusage: qnemesis shrink ",
		"run --nope":      "qnemesis run --help",
	} {
		if _, err := executeRoot(t, strings.Fields(args)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestAdapterIsWrittenOutAndReplacesNothingUnasked(t *testing.T) {
	folder := t.TempDir()
	project, source := filepath.Join(folder, "project.clj"), filepath.Join("src", "qnemesis", "jepsen", "generator.clj")
	if err := os.WriteFile(project, []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	_, err := executeRoot(t, "adapter", folder)
	if entries, _ := os.ReadDir(folder); err == nil || !strings.Contains(err.Error(), "project.clj exists") || len(entries) != 1 {
		t.Fatalf("into a project: %v, leaving %v", err, entries)
	}
	for _, args := range [][]string{{"adapter", folder, "--force"}, {"adapter", folder}} {
		if out, err := executeRoot(t, args...); err != nil || !strings.Contains(out, filepath.Join(folder, "src")) {
			t.Fatalf("%q printed %q (%v)", args, out, err)
		}
	}
	for _, name := range []string{"project.clj", "deps.edn", source} {
		got, _ := os.ReadFile(filepath.Join(folder, name))
		if want, err := os.ReadFile(testneed.Repo("adapter", name)); err != nil || string(got) != string(want) {
			t.Errorf("%s differs from the repository's (%v)", name, err)
		}
	}
}
