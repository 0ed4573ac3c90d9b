package suites_test

import (
	"strings"
	"testing"
)

func TestZooKeeperIsValidUnderPartitions(t *testing.T) {
	needPackages(t, "zookeeper")
	status, output, _ := run(t, strings.Fields("zookeeper --quorum-reads --faults partition --time-limit 20")...)
	if status != 0 || !strings.Contains(output, ":linearizable {:valid? true") {
		t.Errorf("got status %d:\n%s", status, output)
	}
}
