package main

import (
	"errors"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func executeLab(t *testing.T, args ...string) (stdout string, err error) {
	t.Helper()
	var output strings.Builder
	root := rootCommand()
	root.SetArgs(append([]string{"lab"}, args...))
	root.SetOut(&output)
	err = root.ExecuteContext(t.Context())
	return output.String(), err
}

func TestLabRunsItsCommand(t *testing.T) {
	testneed.Root(t)
	for program, debianPackage := range map[string]string{"sshd": "openssh-server", "sudo": "sudo", "iptables": "iptables"} {
		testneed.Program(t, program, debianPackage)
	}
	// Flags after the command are the command's, with or without "--".
	stdout, err := executeLab(t, "--nodes", "2", "ssh", "-n", "n2", "hostname; exit 7")
	if stdout != "n2\n" || !errors.Is(err, exitStatus(7)) {
		t.Errorf("got %q and %v", stdout, err)
	}
}

func TestLabNeedsACommand(t *testing.T) {
	if _, err := executeLab(t, "--nodes", "2", "--"); err == nil || !strings.Contains(err.Error(), "needs a command") {
		t.Errorf("got %v", err)
	}
}
