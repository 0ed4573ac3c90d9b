package suites_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"qnemesis/internal/testneed"
)

func TestRedisRaftSaysHowToGetItsModule(t *testing.T) {
	needPackages(t, "redisraft")
	status, output, _ := run(t, "redisraft", "--binary", "/bin/sh")
	if status == 0 || !strings.Contains(output, "is not a RedisRaft module. Build redisraft.so") {
		t.Errorf("got status %d:\n%s", status, output)
	}
}

func TestRedisRaftIsValidWhileItsMembersChange(t *testing.T) {
	testneed.Jepsen(t)
	build := os.Getenv("REDISRAFT_FLAGS")
	if build == "" {
		t.Skip("needs RedisRaft: set REDISRAFT_FLAGS to its --binary and --redis-server, with absolute paths")
	}
	needPackages(t, "redisraft")
	args := strings.Fields("redisraft --faults membership --frequent-snapshots --time-limit 20 " + build)
	if status, output, _ := run(t, args...); status != 0 || !strings.Contains(output, ":grow") {
		t.Errorf("got status %d, want 0 after a node has rejoined:\n%s", status, output)
	}
}

func TestTheRedisRaftSuitesOwnLogic(t *testing.T) {
	passesInClojure(t, "suite.redisraft.api-test", "redisraft/src", "redisraft/test")
}

// passesInClojure runs a namespace of tests, given what it needs beyond Jepsen and the common sources.
func passesInClojure(t *testing.T, namespace string, paths ...string) {
	t.Helper()
	classpath := strings.Join(append(paths, "common/src", testneed.Jepsen(t)), string(os.PathListSeparator))
	script := fmt.Sprintf("(require '%s) (System/exit (if (clojure.test/successful? (clojure.test/run-tests '%[1]s)) 0 1))", namespace)
	output, err := exec.CommandContext(t.Context(), testneed.Java(t), "-cp", classpath, "clojure.main", "-e", script).CombinedOutput()
	if err != nil || strings.Contains(string(output), "Reflection warning, suite") {
		t.Errorf("%v:\n%s", err, output)
	}
}
