package suites_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestMongoDBIsValidUnderChosenFaults(t *testing.T) {
	needPackages(t, "mongodb")
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("needs micromamba, to install MongoDB")
	}
	for _, flags := range []string{"--workload set", "--workload append --sharded"} {
		t.Run(flags, func(t *testing.T) {
			status, output, _ := run(t, strings.Fields("mongodb --faults partition,pause --time-limit 20 "+flags)...)
			if status != 0 || !strings.Contains(output, ":delivered? true") {
				t.Errorf("got status %d:\n%s", status, output)
			}
		})
	}
}
