package suites_test

import (
	"os"
	"strings"
	"testing"
)

func TestBraftIsValidUnderChosenFaults(t *testing.T) {
	server := os.Getenv("BRAFT_ATOMIC_SERVER")
	if server == "" {
		t.Skip("needs Braft: set BRAFT_ATOMIC_SERVER to the absolute path of its atomic_server")
	}
	needPackages(t, "braft")
	status, output, _ := run(t, "braft", "--binary", server, "--faults", "partition,pause", "--time-limit", "20")
	if status != 0 || !strings.Contains(output, ":delivered? true") {
		t.Errorf("got status %d:\n%s", status, output)
	}
}
